#include "Support/Kernel.h"

using namespace mlir;
using namespace mlir::rf;

OpFoldResult rf::asAttributeIfConstant(OpFoldResult index) {
  IntegerAttr constant;
  if (auto value = dyn_cast<Value>(index); !value)
    constant = cast<IntegerAttr>(cast<Attribute>(index));
  else if (!matchPattern(value, m_Constant(&constant)))
    return index;
  // Upstream spells an op's static sizes as i64, and equal numbers must compare equal.
  return IntegerAttr::get(IndexType::get(constant.getContext()), constant.getInt());
}

Value rf::indexValue(ImplicitLocOpBuilder &b, OpFoldResult index) {
  return getValueOrCreateConstantIndexOp(b, b.getLoc(), index);
}

/// Code after a failed check may hold any constants. Those that wrap onto the marker for a
/// dynamic size must stay values.
static OpFoldResult constantIndex(ImplicitLocOpBuilder &b, uint64_t bits) {
  OpFoldResult index = b.getIndexAttr(bits);
  return ShapedType::isDynamic(bits) ? indexValue(b, index) : index;
}

OpFoldResult rf::addIndices(ImplicitLocOpBuilder &b, OpFoldResult lhs, OpFoldResult rhs) {
  std::optional<int64_t> x = getConstantIntValue(lhs), y = getConstantIntValue(rhs);
  if (x && y)
    return constantIndex(b, static_cast<uint64_t>(*x) + *y);
  if (x == 0 || y == 0)
    return x ? rhs : lhs;
  return b.create<arith::AddIOp>(indexValue(b, lhs), indexValue(b, rhs)).getResult();
}

OpFoldResult rf::multiplyIndices(ImplicitLocOpBuilder &b, OpFoldResult lhs, OpFoldResult rhs) {
  std::optional<int64_t> x = getConstantIntValue(lhs), y = getConstantIntValue(rhs);
  if (x && y)
    return constantIndex(b, static_cast<uint64_t>(*x) * *y);
  if (x == 0 || y == 0)
    return b.getIndexAttr(0);
  if (x == 1 || y == 1)
    return x ? rhs : lhs;
  return b.create<arith::MulIOp>(indexValue(b, lhs), indexValue(b, rhs)).getResult();
}

static Value withoutCasts(Value memref) {
  while (auto cast = memref.getDefiningOp<memref::CastOp>())
    memref = cast.getSource();
  return memref;
}

Strided Strided::dense(ImplicitLocOpBuilder &b, Value base, OpFoldResult offset,
                       ArrayRef<OpFoldResult> sizes) {
  Strided view{base, offset, {sizes.begin(), sizes.end()}, {}};
  view.strides.assign(sizes.size(), b.getIndexAttr(1));
  for (int64_t i = sizes.size() - 2; i >= 0; --i)
    view.strides[i] = multiplyIndices(b, view.strides[i + 1], sizes[i + 1]);
  return view;
}

static Strided stridedFromType(ImplicitLocOpBuilder &b, Value memref) {
  auto type = cast<MemRefType>(memref.getType());
  memref::ExtractStridedMetadataOp extracted;
  auto metadata = [&] {
    return extracted ? extracted : extracted = b.create<memref::ExtractStridedMetadataOp>(memref);
  };
  Strided view{memref, b.getIndexAttr(0), {}, SmallVector<OpFoldResult>(type.getRank())};
  for (auto [i, size] : llvm::enumerate(type.getShape())) {
    if (!ShapedType::isDynamic(size))
      view.sizes.push_back(b.getIndexAttr(size));
    else if (isa_and_nonnull<memref::AllocOp, memref::AllocaOp>(memref.getDefiningOp()))
      view.sizes.push_back(
          asAttributeIfConstant(memref.getDefiningOp()->getOperand(type.getDynamicDimIndex(i))));
    else
      view.sizes.push_back(metadata().getSizes()[i]);
  }
  if (type.getLayout().isIdentity())
    return Strided::dense(b, memref, view.offset, view.sizes);
  auto [strides, offset] = getStridesAndOffset(type);
  view.offset =
      ShapedType::isDynamic(offset) ? OpFoldResult(metadata().getOffset()) : b.getIndexAttr(offset);
  for (auto [i, stride] : llvm::enumerate(strides))
    view.strides[i] = ShapedType::isDynamic(stride) ? OpFoldResult(metadata().getStrides()[i])
                                                    : b.getIndexAttr(stride);
  return view;
}

Strided Strided::of(ImplicitLocOpBuilder &b, Value memref) {
  memref = withoutCasts(memref);
  auto view = memref.getDefiningOp<memref::ReinterpretCastOp>();
  if (!view)
    return stridedFromType(b, memref);
  Value base = withoutCasts(view.getSource());
  while (auto inner = base.getDefiningOp<memref::ReinterpretCastOp>())
    base = withoutCasts(inner.getSource());
  return {base, asAttributeIfConstant(view.getMixedOffsets().front()),
          llvm::map_to_vector(view.getMixedSizes(), asAttributeIfConstant),
          llvm::map_to_vector(view.getMixedStrides(), asAttributeIfConstant)};
}

static int64_t staticOrDynamic(OpFoldResult index) {
  return isa<Value>(index) ? ShapedType::kDynamic : *getConstantIntValue(index);
}

Value Strided::materialize(ImplicitLocOpBuilder &b) const {
  // Upstream allows no negative static offset or size, and no zero stride in a type.
  auto hideIfNegative = [&](OpFoldResult index) -> OpFoldResult {
    return getConstantIntValue(index).value_or(0) < 0 ? indexValue(b, index) : index;
  };
  OpFoldResult start = hideIfNegative(offset);
  SmallVector<OpFoldResult> extents = llvm::map_to_vector(sizes, hideIfNegative);
  SmallVector<int64_t> typeStrides = llvm::map_to_vector(strides, staticOrDynamic);
  std::replace(typeStrides.begin(), typeStrides.end(), int64_t{0}, ShapedType::kDynamic);
  auto typeAt = [&](int64_t typeOffset) {
    MemRefLayoutAttrInterface layout;
    if (!sizes.empty() || typeOffset != 0)
      layout = StridedLayoutAttr::get(b.getContext(), typeOffset, typeStrides);
    return MemRefType::get(llvm::map_to_vector(extents, staticOrDynamic),
                           getElementTypeOrSelf(base), layout);
  };
  // Upstream folds away a cast at offset 0 that keeps the type, even if it changes dynamic strides.
  if (typeAt(staticOrDynamic(start)) == base.getType() &&
      llvm::any_of(typeStrides, ShapedType::isDynamic))
    start = indexValue(b, start);
  return b.create<memref::ReinterpretCastOp>(typeAt(staticOrDynamic(start)), base, start, extents,
                                             strides);
}

SmallVector<Access> rf::accessesOf(linalg::GenericOp kernel) {
  SmallVector<Access> accesses;
  for (auto [memref, map] : llvm::zip(kernel->getOperands(), kernel.getIndexingMapsArray()))
    accesses.push_back({memref, map});
  return accesses;
}

SmallVector<Value> rf::gatheredBy(linalg::GenericOp kernel) {
  SetVector<Value> memrefs;
  kernel.getBody()->walk([&](memref::LoadOp load) { memrefs.insert(load.getMemRef()); });
  return {memrefs.begin(), memrefs.end()};
}

SmallVector<OpFoldResult> rf::extentsOf(ImplicitLocOpBuilder &b, linalg::GenericOp kernel) {
  SmallVector<OpFoldResult> extents(kernel.getNumLoops());
  SmallVector<Access> accesses = accessesOf(kernel);
  for (Access access : llvm::reverse(accesses)) {
    SmallVector<OpFoldResult> sizes = Strided::of(b, access.memref).sizes;
    for (auto [result, size] : llvm::zip(access.map.getResults(), sizes))
      if (auto loop = dyn_cast<AffineDimExpr>(result))
        if (OpFoldResult &extent = extents[loop.getPosition()]; !extent || isa<Attribute>(size))
          extent = size;
  }
  return extents;
}

Operation *rf::combinerOf(linalg::GenericOp kernel, unsigned output) {
  OpOperand *operand = kernel.getDpsInitOperand(output);
  AffineMap map = kernel.getMatchingIndexingMap(operand);
  bool isReduced = llvm::any_of(llvm::seq(map.getNumDims()),
                                [&](unsigned loop) { return !map.isFunctionOfDim(loop); });
  Operation *last = kernel.getBody()->getTerminator()->getOperand(output).getDefiningOp();
  Value accumulator = kernel.getMatchingBlockArgument(operand);
  return isReduced && last && llvm::is_contained(last->getOperands(), accumulator) ? last : nullptr;
}

bool rf::dividesIntegers(Operation *op) {
  using namespace arith;
  return isa<DivSIOp, DivUIOp, RemSIOp, RemUIOp, FloorDivSIOp, CeilDivSIOp, CeilDivUIOp>(op);
}

bool rf::isTranscendental(Operation *op) {
  return isa<math::MathDialect>(op->getDialect()) &&
         !isa<math::AbsFOp, math::AbsIOp, math::CopySignOp, math::FloorOp, math::CeilOp,
              math::TruncOp, math::RoundEvenOp, math::FmaOp, math::SqrtOp>(op);
}

int64_t rf::costOf(Operation *op) {
  if (op->hasTrait<OpTrait::ConstantLike>() || op->hasTrait<OpTrait::IsTerminator>() ||
      isa<linalg::IndexOp, arith::IndexCastOp, complex::CreateOp, complex::ReOp, complex::ImOp>(op))
    return 0;
  if (isa<arith::DivFOp, math::SqrtOp, memref::LoadOp>(op))
    return 6;
  if (dividesIntegers(op))
    return 25;
  if (isa<func::CallOp, arith::RemFOp, math::PowFOp, scf::WhileOp, scf::ForOp>(op))
    return 80;
  return isTranscendental(op) ? 20 : 1;
}

int64_t rf::costOfBody(linalg::GenericOp kernel) {
  int64_t cost = 0;
  for (Operation &op : *kernel.getBody())
    cost += costOf(&op);
  return cost;
}

std::optional<Access> rf::spanMissingLoops(ImplicitLocOpBuilder &b, ArrayRef<OpFoldResult> extents,
                                           ArrayRef<Access> operands) {
  Strided view{operands.back().memref, b.getIndexAttr(0), {}, {}};
  SmallVector<AffineExpr> loops;
  for (unsigned loop = 0; loop < extents.size(); ++loop) {
    if (llvm::any_of(operands, [&](Access access) { return access.map.isFunctionOfDim(loop); }))
      continue;
    loops.push_back(b.getAffineDimExpr(loop));
    view.sizes.push_back(extents[loop]);
    view.strides.push_back(b.getIndexAttr(0));
  }
  if (loops.empty())
    return std::nullopt;
  return Access{view.materialize(b), AffineMap::get(extents.size(), 0, loops, b.getContext())};
}

linalg::GenericOp
rf::buildKernel(ImplicitLocOpBuilder &b, ArrayRef<OpFoldResult> extents,
                ArrayRef<utils::IteratorType> iterators, ArrayRef<Access> inputs,
                ArrayRef<Access> outputs,
                function_ref<SmallVector<Value>(ImplicitLocOpBuilder &, ValueRange)> body) {
  SmallVector<Access> operands(inputs);
  llvm::append_range(operands, outputs);
  std::optional<Access> span = spanMissingLoops(b, extents, operands);
  if (span)
    operands.insert(operands.begin() + inputs.size(), *span);
  auto memrefs = llvm::map_to_vector(operands, [](Access access) { return access.memref; });
  auto maps = llvm::map_to_vector(operands, [](Access access) { return access.map; });
  auto kernel =
      b.create<linalg::GenericOp>(ValueRange(memrefs).drop_back(outputs.size()),
                                  ValueRange(memrefs).take_back(outputs.size()), maps, iterators);

  // The body is built once the kernel is in place, so that it can find the module.
  Block &block = kernel.getRegion().emplaceBlock();
  SmallVector<Value> elements;
  for (Value memref : memrefs)
    elements.push_back(block.addArgument(getElementTypeOrSelf(memref), b.getLoc()));
  if (span)
    elements.erase(elements.begin() + inputs.size());
  auto inner = ImplicitLocOpBuilder::atBlockEnd(b.getLoc(), &block);
  inner.create<linalg::YieldOp>(body(inner, elements));
  return kernel;
}

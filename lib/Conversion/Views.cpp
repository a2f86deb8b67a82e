#include "Conversion/FunctionLowering.h"

using namespace mlir;
using namespace mlir::rf;

Value rf::basePointer(ImplicitLocOpBuilder &b, Value memref) {
  if (memref.getType() == MemRefType::get({}, getElementTypeOrSelf(memref)))
    return memref;
  return Strided{memref, b.getIndexAttr(0), {}, {}}.materialize(b);
}

/// The same bytes as an array of another element type. `part` counts in the new elements.
static Strided reinterpreted(ImplicitLocOpBuilder &b, Strided view, Type element, int64_t part) {
  if (getElementTypeOrSelf(view.base) == element)
    return view;
  OpFoldResult ratio = b.getIndexAttr(byteWidth(view.base.getType()) / byteWidth(element));
  view.base =
      b.create<UnrealizedConversionCastOp>(MemRefType::get({}, element), basePointer(b, view.base))
          .getResult(0);
  view.offset = addIndices(b, multiplyIndices(b, view.offset, ratio), b.getIndexAttr(part));
  for (OpFoldResult &stride : view.strides)
    stride = multiplyIndices(b, stride, ratio);
  return view;
}

void FunctionLowering::lower(SliceOp op) {
  Array source = array(op.getSource());
  Sizes sizes = mixedIndices(op.getStaticSizes(), op.getSizes());
  SmallVector<int64_t> kept;
  for (int64_t i : llvm::seq(source.rank()))
    if (!llvm::is_contained(op.getDrop(), i))
      kept.push_back(i);
  Sizes keptSizes = llvm::map_to_vector(kept, [&](int64_t i) { return sizes[i]; });
  if (source.scalar)
    return define(op, Array::splat(source.scalar, keptSizes));

  Sizes starts = mixedIndices(op.getStaticStarts(), op.getStarts());
  Sizes steps = mixedIndices(op.getStaticSteps(), op.getSteps());
  Strided whole = source.strided(b), part{whole.base, whole.offset, keptSizes, {}};
  for (auto [start, stride] : llvm::zip(starts, whole.strides))
    part.offset = addIndices(b, part.offset, multiplyIndices(b, start, stride));
  for (int64_t i : kept)
    part.strides.push_back(multiplyIndices(b, steps[i], whole.strides[i]));
  define(op, part == whole ? source : Array::ofView(b, part));
}

void FunctionLowering::lower(TransposeOp op) {
  Array source = array(op.getSource());
  ArrayRef<int64_t> order = op.getPermutation();
  define(op, source.rearranged(order, applyPermutation(source.sizes, order)));
}

static Value isOneAtRunTime(ImplicitLocOpBuilder &b, OpFoldResult size) {
  return b.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::eq, indexValue(b, size),
                                       b.create<arith::ConstantIndexOp>(1));
}

static OpFoldResult chooseIndex(ImplicitLocOpBuilder &b, Value condition, OpFoldResult onTrue,
                                OpFoldResult onFalse) {
  Value first = indexValue(b, onTrue), second = indexValue(b, onFalse);
  return asAttributeIfConstant(b.createOrFold<arith::SelectOp>(condition, first, second));
}

void FunctionLowering::lower(BroadcastOp op) {
  Sizes sizes = mixedIndices(op.getType().getShape(), op.getSizes());
  Array source = arrayOrSplat(op.getSource(), {});
  if (source.scalar)
    return define(op, Array::splat(source.scalar, sizes));

  Strided view = source.strided(b), stretched = view;
  for (int64_t i : op.getStretch()) {
    OpFoldResult size = sizes[op.getDimensions()[i]];
    if (isOne(view.sizes[i]) || view.sizes[i] == size)
      continue;
    stretched.sizes[i] = size;
    stretched.strides[i] =
        chooseIndex(b, isOneAtRunTime(b, view.sizes[i]), b.getIndexAttr(0), view.strides[i]);
  }
  if (stretched != view)
    source = Array::ofView(b, stretched);
  SmallVector<int64_t> order(sizes.size(), Array::repeated);
  for (auto [i, dimension] : llvm::enumerate(op.getDimensions()))
    if (!isOne(source.sizes[i]))
      order[dimension] = i;
  define(op, source.rearranged(order, sizes));
}

static SmallVector<int64_t> nonUnitDimensions(ArrayRef<OpFoldResult> sizes) {
  SmallVector<int64_t> dimensions;
  for (auto [i, size] : llvm::enumerate(sizes))
    if (!isOne(size))
      dimensions.push_back(i);
  return dimensions;
}

/// The order for `Array::rearranged`, if the reshape only adds or removes dimensions of size 1.
static std::optional<SmallVector<int64_t>> matchDimensions(ArrayRef<OpFoldResult> from,
                                                           ArrayRef<OpFoldResult> to) {
  SmallVector<int64_t> sources = nonUnitDimensions(from), targets = nonUnitDimensions(to);
  if (sources.size() != targets.size())
    return std::nullopt;
  SmallVector<int64_t> order(to.size(), Array::repeated);
  int unproved = 0, dynamic = 0;
  for (auto [source, target] : llvm::zip(sources, targets)) {
    order[target] = source;
    unproved += from[source] != to[target];
    dynamic += isa<Value>(from[source]) || isa<Value>(to[target]);
    if (isConstantIntValue(to[target], 0))
      return std::nullopt;
  }
  // The number of elements stays the same, which settles the only dynamic size.
  return unproved == 0 || (unproved == 1 && dynamic == 1) ? std::optional(order) : std::nullopt;
}

static Sizes evenStrides(ImplicitLocOpBuilder &b, ArrayRef<OpFoldResult> sizes, OpFoldResult step) {
  Sizes strides(sizes.size(), step);
  for (int64_t i = sizes.size() - 2; i >= 0; --i)
    strides[i] = multiplyIndices(b, strides[i + 1], sizes[i + 1]);
  return strides;
}

/// Splits both static shapes into groups with equal numbers of elements. Fails if the elements of
/// some group may be unevenly spaced, unless the caller knows better.
static std::optional<Sizes> regroupStrides(ImplicitLocOpBuilder &b, const Strided &view,
                                           ArrayRef<int64_t> to, bool isKnownToFit) {
  SmallVector<int64_t> sources = nonUnitDimensions(view.sizes);
  Sizes strides(to.size());
  OpFoldResult next = b.getIndexAttr(1);
  // The elements of the current group that each shape has covered so far.
  int64_t available = 1, used = 1;
  OpFoldResult expected;
  for (int64_t i = to.size() - 1; i >= 0; --i) {
    while (available < used * to[i]) {
      if (sources.empty())
        return std::nullopt;
      int64_t source = sources.pop_back_val();
      if (available == used)
        next = view.strides[source], available = used = 1;
      else if (!isKnownToFit && view.strides[source] != expected)
        return std::nullopt;
      available *= *getConstantIntValue(view.sizes[source]);
      expected = multiplyIndices(b, view.strides[source], view.sizes[source]);
    }
    strides[i] = next;
    next = multiplyIndices(b, next, b.getIndexAttr(to[i]));
    used *= to[i];
  }
  return strides;
}

/// The distance between neighbours in an array whose elements are evenly spaced.
static OpFoldResult spacingOf(ImplicitLocOpBuilder &b, const Strided &view) {
  OpFoldResult step;
  for (int64_t i : nonUnitDimensions(view.sizes))
    step = step ? chooseIndex(b, isOneAtRunTime(b, view.sizes[i]), step, view.strides[i])
                : view.strides[i];
  return step ? step : b.getIndexAttr(1);
}

static std::optional<Sizes> reshapedStrides(ImplicitLocOpBuilder &b, const Strided &view,
                                            ArrayRef<OpFoldResult> sizes, bool isKnownToFit) {
  auto from = getConstantIntValues(view.sizes), to = getConstantIntValues(sizes);
  if (from && to &&
      llvm::all_of(llvm::concat<int64_t>(*from, *to), [](int64_t n) { return n > 0; }))
    return regroupStrides(b, view, *to, isKnownToFit);
  if (isKnownToFit || nonUnitDimensions(view.sizes).size() <= 1)
    return evenStrides(b, sizes, spacingOf(b, view));
  return std::nullopt;
}

void FunctionLowering::lower(ReshapeOp op) {
  Array source = array(op.getSource());
  Sizes sizes = mixedIndices(op.getType().getShape(), op.getSizes());
  if (source.scalar)
    return define(op, Array::splat(source.scalar, sizes));
  if (std::optional<SmallVector<int64_t>> order = matchDimensions(source.sizes, sizes)) {
    Array result = source.rearranged(*order, sizes);
    result.isDense = source.isDense;
    return define(op, result);
  }
  if (!source.isDense) {
    Strided view = source.strided(b);
    if (std::optional<Sizes> strides = reshapedStrides(b, view, sizes, isa<RefType>(op.getType())))
      return define(op, Array::ofView(b, {view.base, view.offset, sizes, *strides}));
    source = temporaryCopy(source);
  }
  Array result = Array::ofMemref(
      b, Strided::dense(b, source.view.base, source.view.offset, sizes).materialize(b));
  result.isDense = true;
  define(op, result);
}

void FunctionLowering::lower(DiagonalOp op) {
  Array source = array(op.getSource());
  if (source.scalar)
    return define(op, Array::splat(source.scalar, ArrayRef(source.sizes).drop_back()));
  Strided view = source.strided(b);
  view.sizes.pop_back();
  OpFoldResult last = view.strides.pop_back_val();
  view.strides.back() = addIndices(b, view.strides.back(), last);
  define(op, Array::ofView(b, view));
}

void FunctionLowering::lower(ReinterpretOp op) {
  Strided view = array(op.getSource()).strided(b);
  define(op, Array::ofView(b, reinterpreted(b, view, op.getType().getElementType(), op.getPart())));
}

void FunctionLowering::lower(DimOp op) {
  Value size = indexValue(b, array(op.getSource()).sizes[op.getDimension()]);
  define(op, b.createOrFold<arith::IndexCastOp>(op.getType(), size));
}

void FunctionLowering::lowerIdentity(Operation *op) {
  Value source = op->getOperand(0);
  if (isScalar(source.getType()))
    return define(op->getResult(0), scalar(source));
  define(op->getResult(0), array(source));
}

#include "Codegen/CPU/Lanes/Prepare.h"

#include "Codegen/CPU/Lanes/Divergence.h"
#include "Codegen/CPU/VectorPlan.h"
#include "Support/DeadCode.h"

using namespace mlir;
using namespace mlir::rf;

namespace {

template <typename Op>
SmallVector<Op> allWithin(scf::ForOp lanes) {
  SmallVector<Op> found;
  lanes.getBody()->walk([&](Op op) { found.push_back(op); });
  return found;
}

void emitPoint(ImplicitLocOpBuilder &b, const KernelLayout &layout, ArrayRef<int64_t> point) {
  auto indicesOf = [&](const OperandLayout &operand) {
    return llvm::map_to_vector(operand.access.map.compose(point),
                               [&](int64_t index) { return indexValue(b, b.getIndexAttr(index)); });
  };
  linalg::GenericOp kernel = layout.kernel;
  IRMapping values;
  for (auto [element, operand] : llvm::zip(kernel.getBody()->getArguments(), layout.operands))
    if (!element.use_empty())
      values.map(element, b.create<memref::LoadOp>(operand.access.memref, indicesOf(operand)));
  for (Operation &op : kernel.getBody()->without_terminator()) {
    if (auto index = dyn_cast<linalg::IndexOp>(op))
      values.map(index.getResult(), indexValue(b, b.getIndexAttr(point[index.getDim()])));
    else
      b.clone(op, values);
  }
  ValueRange results = kernel.getBody()->getTerminator()->getOperands();
  for (auto [result, output] :
       llvm::zip(results, ArrayRef(layout.operands).take_back(results.size())))
    b.create<memref::StoreOp>(values.lookupOrDefault(result), output.access.memref,
                              indicesOf(output));
}

LogicalResult unrollKernel(linalg::GenericOp kernel) {
  if (failed(verifyKernel(kernel)))
    return failure();
  KernelLayout layout(kernel);
  double points = estimateProduct(layout.extents, std::numeric_limits<double>::infinity());
  std::optional<SmallVector<int64_t>> extents = getConstantIntValues(layout.extents);
  // A kernel that is not unrolled reduces in another order, which would round differently.
  bool roundsAlike =
      shouldUnroll(layout) || llvm::none_of(reductionsOf(layout).value_or(SmallVector<Reduction>()),
                                            [](const Reduction &reduction) {
                                              return isa<FloatType>(reduction.term.getType());
                                            });
  if (!extents || points > maximumUnrolledIterations || !roundsAlike)
    return failure();
  ImplicitLocOpBuilder b(kernel.getLoc(), kernel);
  for (int64_t number = 0; number < points; ++number)
    emitPoint(b, layout, delinearize(number, computeStrides(*extents)));
  kernel.erase();
  return success();
}

template <typename Op>
void flattenAccess(Op access) {
  ImplicitLocOpBuilder b(access.getLoc(), access);
  Strided view = Strided::of(b, access.getMemref());
  OpFoldResult linear = view.offset;
  for (auto [index, stride] : llvm::zip(access.getIndices(), view.strides))
    linear = addIndices(b, linear, multiplyIndices(b, asAttributeIfConstant(index), stride));
  OpFoldResult unbounded = b.getIndexAttr(std::numeric_limits<int64_t>::max());
  access.getMemrefMutable().assign(
      Strided{view.base, b.getIndexAttr(0), {unbounded}, {b.getIndexAttr(1)}}.materialize(b));
  access.getIndicesMutable().assign(indexValue(b, linear));
}

/// Vectors have no high half of a product. With a constant factor, a range says as much.
void testOverflowByRange(arith::MulSIExtendedOp product) {
  APInt factor;
  if (!matchPattern(product.getRhs(), m_ConstantInt(&factor)) || !factor.isStrictlyPositive() ||
      !product.getHigh().hasOneUse())
    return;
  unsigned bits = factor.getBitWidth();
  auto test = dyn_cast<arith::CmpIOp>(*product.getHigh().user_begin());
  auto sign = test ? test.getRhs().getDefiningOp<arith::ShRSIOp>() : nullptr;
  if (!sign || test.getPredicate() != arith::CmpIPredicate::ne ||
      sign.getLhs() != product.getLow() || !isConstantIntValue(sign.getRhs(), bits - 1))
    return;
  ImplicitLocOpBuilder b(product.getLoc(), product);
  Value x = product.getLhs();
  auto isBeyond = [&](arith::CmpIPredicate side, const APInt &limit) {
    return b.create<arith::CmpIOp>(
        side, x, b.create<arith::ConstantOp>(b.getIntegerAttr(x.getType(), limit.sdiv(factor))));
  };
  Value above = isBeyond(arith::CmpIPredicate::sgt, APInt::getSignedMaxValue(bits));
  Value below = isBeyond(arith::CmpIPredicate::slt, APInt::getSignedMinValue(bits));
  test.replaceAllUsesWith(b.create<arith::OrIOp>(above, below).getResult());
  product.getLow().replaceAllUsesWith(b.create<arith::MulIOp>(x, product.getRhs()));
}

void replaceByWhile(scf::ForOp loop) {
  ImplicitLocOpBuilder b(loop.getLoc(), loop);
  SmallVector<Value> state{loop.getLowerBound()};
  llvm::append_range(state, loop.getInitArgs());
  auto open = b.create<scf::WhileOp>(
      ValueRange(state).getTypes(), state,
      [&](OpBuilder &inner, Location location, ValueRange state) {
        Value runs = inner.create<arith::CmpIOp>(location, arith::CmpIPredicate::slt, state[0],
                                                 loop.getUpperBound());
        inner.create<scf::ConditionOp>(location, runs, state);
      },
      nullptr);
  Operation *yield = loop.getBody()->getTerminator();
  b.setInsertionPoint(yield);
  yield->insertOperands(0, {b.create<arith::AddIOp>(loop.getInductionVar(), loop.getStep())});
  open.getAfter().takeBody(loop.getRegion());
  loop.replaceAllUsesWith(open.getResults().drop_front());
  loop.erase();
}

} // namespace

Value rf::storageOf(Operation *access) {
  Value view = access->getOperand(access->getNumOperands() - 2);
  return view.getDefiningOp<memref::ReinterpretCastOp>().getSource();
}

Value rf::linearIndexOf(Operation *access) { return access->getOperands().back(); }

LogicalResult rf::prepareLanes(scf::ForOp lanes) {
  for (auto kernel : allWithin<linalg::GenericOp>(lanes))
    if (failed(unrollKernel(kernel)))
      return failure();
  llvm::for_each(allWithin<memref::LoadOp>(lanes), flattenAccess<memref::LoadOp>);
  llvm::for_each(allWithin<memref::StoreOp>(lanes), flattenAccess<memref::StoreOp>);
  llvm::for_each(allWithin<arith::MulSIExtendedOp>(lanes), testOverflowByRange);
  llvm::for_each(allWithin<scf::WhileOp>(lanes), forgetUnneededValues);
  eraseUnusedOps(lanes);

  Divergence divergence(lanes);
  SmallVector<scf::ForOp> uneven = allWithin<scf::ForOp>(lanes);
  llvm::erase_if(uneven, [&](scf::ForOp loop) { return !divergence.diverges(loop); });
  llvm::for_each(uneven, replaceByWhile);
  return success();
}

#include "Dialect/RF.h"

using namespace mlir;
using namespace mlir::rf;

static LogicalResult verifyRegions(Operation *op, TypeRange arguments) {
  for (Region &region : op->getRegions()) {
    if (TypeRange(region.getArgumentTypes()) != arguments)
      return op->emitOpError() << "needs a region whose arguments are (" << arguments << ")";
    if (region.front().empty() ||
        !isa<YieldOp, BreakOp, ContinueOp, RaiseOp>(region.front().back()))
      return op->emitOpError("needs regions that end with a terminator of the rf dialect");
  }
  return success();
}

static LogicalResult verifyPassed(Operation *exit, TypeRange expected) {
  if (TypeRange(exit->getOperandTypes()) != expected)
    return exit->emitOpError() << "must pass (" << expected << ")";
  return success();
}

/// An exit may cross only the dialect's own regions.
template <typename... Destinations>
static Operation *findLabelled(Operation *exit, IntegerAttr label) {
  Operation *op = exit->getParentOp();
  for (; isa_and_nonnull<IfOp, ScopeOp, LoopOp, ForOp>(op); op = op->getParentOp())
    if (isa<Destinations...>(op) && op->getAttr("label") == label)
      return op;
  return nullptr;
}

LogicalResult IfOp::verifyRegions() { return ::verifyRegions(*this, {}); }

LogicalResult ScopeOp::verifyRegions() { return ::verifyRegions(*this, {}); }

LogicalResult LoopOp::verifyRegions() { return ::verifyRegions(*this, getInits().getTypes()); }

LogicalResult ForOp::verifyRegions() {
  if (TypeRange(getInits().getTypes()) != TypeRange(getResultTypes()))
    return emitOpError("must have a result for each carried value");
  return ::verifyRegions(*this, getOperandTypes());
}

LogicalResult YieldOp::verify() {
  if (auto custom = dyn_cast<CustomVjpOp>((*this)->getParentOp()))
    return verifyPassed(*this, custom.getInputs().getTypes());
  return verifyPassed(*this, (*this)->getParentOp()->getResultTypes());
}

Operation *BreakOp::getDestination() { return findLabelled<ScopeOp>(*this, getLabelAttr()); }

LogicalResult BreakOp::verify() {
  Operation *scope = getDestination();
  return scope ? verifyPassed(*this, scope->getResultTypes())
               : emitOpError("is not inside a scope with its label");
}

Operation *ContinueOp::getDestination() {
  return findLabelled<LoopOp, ForOp>(*this, getLabelAttr());
}

LogicalResult ContinueOp::verify() {
  Operation *loop = getDestination();
  if (!loop)
    return emitOpError("is not inside a loop with its label");
  return verifyPassed(*this, loop->getOperands().drop_front(isa<ForOp>(loop)).getTypes());
}

LogicalResult CheckOp::canonicalize(CheckOp op, PatternRewriter &rewriter) {
  if (!matchPattern(op.getCondition(), m_One()))
    return failure();
  rewriter.eraseOp(op);
  return success();
}

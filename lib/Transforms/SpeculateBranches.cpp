#include "Support/Passes.h"

namespace mlir::rf {
#define GEN_PASS_DEF_SPECULATEBRANCHES
#include "Passes.h.inc"
} // namespace mlir::rf

using namespace mlir;
using namespace mlir::rf;

namespace {

constexpr int maximumSpeculatedOps = 24;

bool isCheapScalarOp(Operation &op) {
  using enum BinaryKind;
  if (!llvm::all_of(op.getResultTypes(), isScalar))
    return false;
  if (auto binary = dyn_cast<BinaryOp>(op))
    return !llvm::is_contained({div, rem, pow, atan2, hypot, nextafter}, binary.getKind());
  if (auto unary = dyn_cast<UnaryOp>(op))
    return unary.getKind() <= UnaryKind::rint;
  return isa<CompareOp, SelectOp, CastOp, OverflowsOp, UndefOp, arith::ConstantOp, arith::SelectOp,
             arith::CmpIOp, arith::XOrIOp>(op);
}

/// Moves the pure scalar ops that both sides compute to before the branch.
void hoistCommonOps(scf::IfOp branch) {
  for (Operation &op : llvm::make_early_inc_range(branch.thenBlock()->without_terminator())) {
    bool isInvariant = llvm::none_of(op.getOperands(), [&](Value operand) {
      return operand.getParentBlock() == branch.thenBlock();
    });
    if (!isInvariant || !isa<UnaryOp, BinaryOp, CompareOp, SelectOp, CastOp>(op) ||
        !isScalar(op.getResult(0).getType()))
      continue;
    for (Operation *other : op.getOperand(0).getUsers())
      if (other->getBlock() == branch.elseBlock() &&
          OperationEquivalence::isEquivalentTo(&op, other, OperationEquivalence::exactValueMatch,
                                               nullptr, OperationEquivalence::IgnoreLocations)) {
        op.moveBefore(branch);
        other->replaceAllUsesWith(&op);
        other->erase();
        break;
      }
  }
}

void speculate(scf::IfOp branch) {
  if (!branch.elseBlock())
    return;
  hoistCommonOps(branch);
  SmallVector<Operation *> ops;
  for (Block *side : {branch.thenBlock(), branch.elseBlock()})
    llvm::append_range(ops, llvm::make_pointer_range(side->without_terminator()));
  if (ops.size() > maximumSpeculatedOps || !llvm::all_of(branch.getResultTypes(), isScalar) ||
      !llvm::all_of(llvm::make_pointee_range(ops), isCheapScalarOp))
    return;
  for (Operation *op : ops)
    op->moveBefore(branch);
  ImplicitLocOpBuilder b(branch.getLoc(), branch);
  for (auto [result, onTrue, onFalse] : llvm::zip(
           branch.getResults(), branch.thenYield().getOperands(), branch.elseYield().getOperands()))
    result.replaceAllUsesWith(
        b.createOrFold<arith::SelectOp>(branch.getCondition(), onTrue, onFalse));
  branch.erase();
}

struct SpeculateBranchesPass : rf::impl::SpeculateBranchesBase<SpeculateBranchesPass> {
  void runOnOperation() override { getOperation().walk(speculate); }
};

} // namespace

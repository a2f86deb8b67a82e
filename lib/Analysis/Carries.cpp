#include "Analysis/Carries.h"

using namespace mlir;
using namespace mlir::rf;

SmallVector<Carry> rf::carriesOf(Operation *op) {
  SmallVector<Carry> carries;
  if (auto branch = dyn_cast<scf::IfOp>(op)) {
    for (auto [i, result] : llvm::enumerate(op->getResults()))
      carries.push_back(
          {{&branch.thenYield()->getOpOperand(i), &branch.elseYield()->getOpOperand(i)}, {result}});
  } else if (auto loop = dyn_cast<scf::ForOp>(op)) {
    for (auto [i, result] : llvm::enumerate(op->getResults()))
      carries.push_back(
          {{&loop.getInitArgsMutable()[i], &loop.getBody()->getTerminator()->getOpOperand(i)},
           {loop.getRegionIterArgs()[i], result}});
  } else if (auto loop = dyn_cast<scf::WhileOp>(op)) {
    for (auto [i, argument] : llvm::enumerate(loop.getBeforeArguments()))
      carries.push_back({{&op->getOpOperand(i), &loop.getYieldOp()->getOpOperand(i)}, {argument}});
    for (auto [i, argument] : llvm::enumerate(loop.getAfterArguments()))
      carries.push_back(
          {{&loop.getConditionOp().getArgsMutable()[i]}, {argument, op->getResult(i)}});
  }
  return carries;
}

SmallVector<Carry> rf::carriesWithin(Operation *root) {
  SmallVector<Carry> carries;
  root->walk([&](Operation *op) { carries.append(carriesOf(op)); });
  return carries;
}

SmallVector<Carry> rf::choicesWithin(Operation *root) {
  SmallVector<Carry> carries = carriesWithin(root);
  root->walk([&](arith::SelectOp select) {
    if (select.getCondition().getType().isInteger(1))
      carries.push_back({{&select->getOpOperand(1), &select->getOpOperand(2)}, {select}});
  });
  return carries;
}

ValueRange rf::loopState(Operation *loop) {
  if (auto counted = dyn_cast<scf::ForOp>(loop))
    return counted.getRegionIterArgs();
  if (auto open = dyn_cast<scf::WhileOp>(loop))
    return open.getBeforeArguments();
  return {};
}

void rf::eraseCarries(Operation *op, function_ref<bool(Value)> shouldErase) {
  SmallVector<std::pair<Operation *, unsigned>> operands;
  SmallVector<BlockArgument> arguments;
  BitVector erasedResults(op->getNumResults());
  for (Carry &carry : carriesOf(op)) {
    if (!shouldErase(carry.targets.front()))
      continue;
    for (OpOperand *source : carry.sources)
      operands.emplace_back(source->getOwner(), source->getOperandNumber());
    for (Value target : carry.targets) {
      if (auto result = dyn_cast<OpResult>(target))
        erasedResults.set(result.getResultNumber());
      else
        arguments.push_back(cast<BlockArgument>(target));
    }
  }
  for (auto [owner, number] : llvm::reverse(operands))
    owner->eraseOperand(number);
  for (BlockArgument argument : arguments)
    argument.getOwner()->eraseArgument(argument.getArgNumber());
  if (erasedResults.none())
    return;

  OperationState state(op->getLoc(), op->getName(), op->getOperands(), {}, op->getAttrs());
  SmallVector<Value> kept;
  for (OpResult result : op->getResults())
    if (!erasedResults[result.getResultNumber()])
      kept.push_back(result);
  state.addTypes(llvm::to_vector(ValueRange(kept).getTypes()));
  for (Region &region : op->getRegions())
    state.addRegion()->takeBody(region);
  Operation *rebuilt = OpBuilder(op).create(state);
  for (auto [old, result] : llvm::zip(kept, rebuilt->getResults()))
    old.replaceAllUsesWith(result);
  op->erase();
}

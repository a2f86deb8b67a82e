#include "Analysis/Carries.h"
#include "Support/Passes.h"

namespace mlir::rf {
#define GEN_PASS_DEF_PRUNECARRIED
#include "Passes.h.inc"
} // namespace mlir::rf

using namespace mlir;
using namespace mlir::rf;

namespace {

bool isUndefined(Value value) {
  return isa_and_nonnull<UndefOp, ub::PoisonOp>(value.getDefiningOp());
}

/// Replaces each carried value that can only be one value from outside the op by that value.
void forwardInvariants(func::FuncOp function) {
  SmallVector<Carry> carries = choicesWithin(function);
  DominanceInfo dominance(function);
  auto isAvailable = [&](Value value, Value target) {
    Operation *owner = target.getDefiningOp();
    return dominance.properlyDominates(value,
                                       owner ? owner : target.getParentBlock()->getParentOp());
  };

  // A target maps to null while nothing is known to reach it, and to itself once it may vary.
  DenseMap<Value, Value> equal;
  DenseMap<OpOperand *, Carry *> carryFrom;
  for (Carry &carry : carries) {
    for (Value target : carry.targets)
      equal[target] = nullptr;
    for (OpOperand *source : carry.sources)
      carryFrom[source] = &carry;
  }
  // What copies a target that turns out to vary may still equal that target, so it starts afresh.
  auto forgetCopiesOf = [&](Value varying) {
    for (SmallVector<Value> pending{varying}; !pending.empty();)
      for (OpOperand &use : pending.pop_back_val().getUses())
        if (Carry *carry = carryFrom.lookup(&use))
          for (Value target : carry->targets)
            if (Value &known = equal[target]; known && known != target) {
              known = nullptr;
              pending.push_back(target);
            }
  };
  auto resolve = [&](Value value) {
    auto found = equal.find(value);
    return found != equal.end() ? found->second : isUndefined(value) ? Value() : value;
  };
  for (bool changed = true; changed;) {
    changed = false;
    for (Carry &carry : carries) {
      Value first = carry.targets.front(), only = equal[first];
      if (only == first)
        continue;
      bool varies = false;
      for (OpOperand *source : carry.sources) {
        Value value = resolve(source->get());
        if (!value)
          continue;
        varies |= (only && value != only) || !isAvailable(value, first);
        only = value;
      }
      for (Value target : carry.targets) {
        Value now = varies ? target : only;
        changed |= std::exchange(equal[target], now) != now;
      }
      if (varies)
        llvm::for_each(carry.targets, forgetCopiesOf);
    }
  }
  for (auto [target, value] : equal)
    if (value && value != target)
      target.replaceAllUsesWith(value);
}

/// Marks what the function's results and effects need, and erases the rest.
class Liveness {
public:
  explicit Liveness(func::FuncOp function) : function(function), carries(carriesWithin(function)) {
    for (Carry &carry : carries) {
      carried.insert(carry.sources.begin(), carry.sources.end());
      for (Value target : carry.targets)
        carryOf[target] = &carry;
    }
    function.walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (op == function || isControl(op))
        return WalkResult::advance();
      if (!isa<scf::YieldOp, scf::ConditionOp>(op) && !wouldOpBeTriviallyDead(op))
        need(op);
      return WalkResult::skip();
    });
    while (!pending.empty())
      propagate(pending.pop_back_val());
  }

  void eraseTheRest() {
    SmallVector<Operation *> dead, controls;
    function.walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (op == function || op->hasTrait<OpTrait::IsTerminator>())
        return WalkResult::advance();
      if (!neededOps.contains(op))
        dead.push_back(op);
      else if (isControl(op))
        return controls.push_back(op), WalkResult::advance();
      return WalkResult::skip();
    });
    for (Carry &carry : carries)
      if (!neededValues.contains(carry.targets.front()))
        for (OpOperand *source : carry.sources)
          source->drop();
    for (Operation *op : dead)
      op->dropAllReferences();
    for (Operation *op : dead)
      op->erase();
    for (Operation *op : controls)
      eraseCarries(op, [&](Value target) { return !neededValues.contains(target); });
  }

private:
  static bool isControl(Operation *op) { return isa<scf::IfOp, scf::ForOp, scf::WhileOp>(op); }

  void need(Value value) {
    if (neededValues.insert(value).second)
      pending.push_back(value);
  }

  void need(Operation *op) {
    if (op == function || !neededOps.insert(op).second)
      return;
    need(op->getParentOp());
    if (!isControl(op)) {
      op->walk([&](Operation *inner) {
        for (Value operand : inner->getOperands())
          if (!op->isAncestor(operand.getParentBlock()->getParentOp()))
            need(operand);
        // A loop inside an op that is kept whole, such as a kernel, keeps all that it carries.
        if (isControl(inner)) {
          neededValues.insert(inner->result_begin(), inner->result_end());
          for (Region &region : inner->getRegions())
            neededValues.insert(region.args_begin(), region.args_end());
        }
      });
      return;
    }
    for (OpOperand &operand : op->getOpOperands())
      if (!carried.contains(&operand))
        need(operand.get());
    if (auto loop = dyn_cast<scf::WhileOp>(op))
      need(loop.getConditionOp().getCondition());
  }

  void propagate(Value value) {
    Operation *definition = value.getDefiningOp();
    need(definition ? definition : value.getParentBlock()->getParentOp());
    if (Carry *carry = carryOf.lookup(value)) {
      for (Value target : carry->targets)
        need(target);
      for (OpOperand *source : carry->sources)
        need(source->get());
    }
  }

  func::FuncOp function;
  SmallVector<Carry> carries;
  DenseMap<Value, Carry *> carryOf;
  DenseSet<OpOperand *> carried;
  DenseSet<Operation *> neededOps;
  DenseSet<Value> neededValues;
  SmallVector<Value> pending;
};

struct PruneCarriedPass : rf::impl::PruneCarriedBase<PruneCarriedPass> {
  void runOnOperation() override {
    if (getOperation().isExternal())
      return;
    forwardInvariants(getOperation());
    Liveness(getOperation()).eraseTheRest();
  }
};

} // namespace

#include "Codegen/CPU/Lanes/Prepare.h"

using namespace mlir;
using namespace mlir::rf;

namespace {

constexpr int deepestEvaluation = 10;

/// Follows one operand of a loop's condition back through the choices that give it.
class Search {
public:
  Search(scf::WhileOp loop, bool isNeededToContinue)
      : loop(loop), isNeededToContinue(isNeededToContinue) {}

  void visit(OpOperand &use) {
    auto value = dyn_cast<OpResult>(use.get());
    if (!value || !value.hasOneUse() || !loop.getBefore().isAncestor(value.getParentRegion()))
      return;
    if (auto branch = dyn_cast<scf::IfOp>(value.getOwner())) {
      visitSide(branch.getCondition(), true,
                branch.thenYield()->getOpOperand(value.getResultNumber()));
      visitSide(branch.getCondition(), false,
                branch.elseYield()->getOpOperand(value.getResultNumber()));
    } else if (auto select = dyn_cast<arith::SelectOp>(value.getOwner())) {
      visitSide(select.getCondition(), true, select.getTrueValueMutable());
      visitSide(select.getCondition(), false, select.getFalseValueMutable());
    }
  }

private:
  void visitSide(Value condition, bool holds, OpOperand &source) {
    assumed.emplace_back(condition, holds);
    std::optional<APInt> continues = evaluate(loop.getConditionOp().getCondition(), 0);
    if (continues && continues->getBoolValue() != isNeededToContinue)
      source.set(OpBuilder(source.getOwner())
                     .create<ub::PoisonOp>(source.get().getLoc(), source.get().getType()));
    else
      visit(source);
    assumed.pop_back();
  }

  /// The integer that the value must be, given what is assumed.
  std::optional<APInt> evaluate(Value value, int depth) {
    for (auto [condition, holds] : assumed)
      if (condition == value)
        return APInt(1, holds);
    if (APInt known; matchPattern(value, m_ConstantInt(&known)))
      return known;
    Operation *op = value.getDefiningOp();
    if (!op || depth == deepestEvaluation)
      return std::nullopt;
    auto of = [&](Value operand) { return evaluate(operand, depth + 1); };
    auto choose = [&](Value condition, Value onTrue, Value onFalse) -> std::optional<APInt> {
      if (std::optional<APInt> holds = of(condition))
        return of(holds->getBoolValue() ? onTrue : onFalse);
      std::optional<APInt> first = of(onTrue);
      return first && first == of(onFalse) ? first : std::nullopt;
    };
    if (auto branch = dyn_cast<scf::IfOp>(op)) {
      unsigned number = cast<OpResult>(value).getResultNumber();
      return choose(branch.getCondition(), branch.thenYield().getOperand(number),
                    branch.elseYield().getOperand(number));
    }
    if (auto select = dyn_cast<arith::SelectOp>(op))
      return choose(select.getCondition(), select.getTrueValue(), select.getFalseValue());
    if (!isa<arith::CmpIOp, arith::XOrIOp, arith::AndIOp, arith::OrIOp>(op))
      return std::nullopt;

    std::optional<APInt> lhs = of(op->getOperand(0)), rhs = of(op->getOperand(1));
    for (const std::optional<APInt> &side : {lhs, rhs})
      if (side &&
          (isa<arith::AndIOp>(op) ? side->isZero() : isa<arith::OrIOp>(op) && side->isAllOnes()))
        return side;
    if (!lhs || !rhs)
      return std::nullopt;
    if (auto test = dyn_cast<arith::CmpIOp>(op))
      return APInt(1, arith::applyCmpPredicate(test.getPredicate(), *lhs, *rhs));
    return isa<arith::XOrIOp>(op)   ? *lhs ^ *rhs
           : isa<arith::AndIOp>(op) ? *lhs & *rhs
                                    : *lhs | *rhs;
  }

  scf::WhileOp loop;
  bool isNeededToContinue;
  SmallVector<std::pair<Value, bool>> assumed;
};

} // namespace

void rf::forgetUnneededValues(scf::WhileOp loop) {
  for (auto [passed, state, result] : llvm::zip(loop.getConditionOp().getArgsMutable(),
                                                loop.getAfterArguments(), loop.getResults()))
    if (state.use_empty() || result.use_empty())
      Search(loop, /*isNeededToContinue=*/result.use_empty()).visit(passed);
}

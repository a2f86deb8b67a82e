#include "Support/Passes.h"

namespace mlir::rf {
#define GEN_PASS_DEF_LOWEREXITS
#include "Passes.h.inc"
} // namespace mlir::rf

using namespace mlir;
using namespace mlir::rf;

namespace {

/// Identifies the op that an exit goes to: a branch or scope to end, or a loop to go round.
using Destination = int;

/// The ways in which some code may have ended. It has none if it always raises.
struct Outcome {
  /// The destination that was taken. Null unless there are several.
  Value code;
  llvm::MapVector<Destination, SmallVector<Value>> payloads;

  Outcome without(Destination destination) const {
    Outcome rest = *this;
    rest.payloads.erase(destination);
    if (rest.payloads.size() < 2)
      rest.code = nullptr;
    return rest;
  }
};

class ExitLowering {
public:
  explicit ExitLowering(func::FuncOp function) : b(function.getLoc(), function.getContext()) {
    function.walk([&](Operation *op) {
      Operation *target =
          TypeSwitch<Operation *, Operation *>(op)
              .Case<BreakOp, ContinueOp>([](auto op) { return op.getDestination(); })
              .Case([](YieldOp op) { return op->getParentOp(); })
              .Default(static_cast<Operation *>(nullptr));
      if (target)
        op->setAttr(destinationName, b.getI32IntegerAttr(idOf(target)));
    });
  }

  /// Lowers the ops of a block. Unless it is a function's body, it loses its terminator.
  Outcome lower(Block *block) {
    for (Operation *op = &block->front(), *next; op != &block->back(); op = next) {
      next = op->getNextNode();
      if (auto custom = dyn_cast<CustomVjpOp>(op))
        lowerBackward(custom);
      if (!isa<IfOp, ScopeOp, LoopOp, ForOp>(op))
        continue;
      bool isLast = absorbRest(op);
      Outcome outcome = lowerRegions(op);
      Destination own = idOf(op);
      b.setInsertionPoint(op);
      b.setLoc(op->getLoc());
      bool completes = outcome.payloads.count(own);
      op->replaceAllUsesWith(completes ? outcome.payloads[own] : undefined(op->getResultTypes()));
      Outcome leaving = outcome.without(own);
      Value completed = completes && outcome.code ? took(outcome, own) : Value();
      ids.erase(op);
      op->erase();
      if (isLast)
        return leaving;
      if (leaving.payloads.empty())
        continue;
      if (!completed) {
        while (&block->back() != next)
          block->back().erase();
        next->erase();
        return leaving;
      }
      return lowerRestUnder(completed, next, leaving);
    }
    return lowerTerminator(&block->back());
  }

private:
  static constexpr StringLiteral destinationName = "rf.destination";

  Destination idOf(Operation *op) {
    auto [entry, isNew] = ids.try_emplace(op, nextId);
    nextId += isNew;
    return entry->second;
  }

  SmallVector<Value> undefined(TypeRange types) {
    return llvm::map_to_vector(types, [&](Type type) -> Value { return b.create<UndefOp>(type); });
  }

  Value constant(Destination destination) {
    return b.create<arith::ConstantIntOp>(destination, 32);
  }

  Value took(const Outcome &outcome, Destination destination) {
    if (!outcome.code)
      return b.create<arith::ConstantIntOp>(outcome.payloads.count(destination), 1);
    if (auto select = outcome.code.getDefiningOp<arith::SelectOp>())
      if (getConstantIntValue(select.getTrueValue()) == destination)
        return select.getCondition();
    return b.create<arith::CmpIOp>(arith::CmpIPredicate::eq, outcome.code, constant(destination));
  }

  /// If just one side of a branch jumps away, the code after the branch belongs to the other side,
  /// and needs no test of its own.
  static bool absorbRest(Operation *op) {
    if (!isa<IfOp>(op))
      return false;
    Operation *stays = &op->getRegion(0).front().back(), *jumps = &op->getRegion(1).front().back();
    if (isa<YieldOp>(jumps))
      std::swap(stays, jumps);
    if (!isa<YieldOp>(stays) || !isa<BreakOp, ContinueOp>(jumps))
      return false;
    Block *side = stays->getBlock(), *block = op->getBlock();
    op->replaceAllUsesWith(stays->getOperands());
    stays->erase();
    side->getOperations().splice(side->end(), block->getOperations(), ++op->getIterator(),
                                 block->end());
    return true;
  }

  Outcome lowerTerminator(Operation *terminator) {
    Outcome outcome;
    if (auto raise = dyn_cast<RaiseOp>(terminator)) {
      b.setInsertionPoint(raise);
      b.setLoc(raise.getLoc());
      b.create<CheckOp>(b.create<arith::ConstantIntOp>(0, 1), raise.getSite(), raise.getPayload());
      if (auto function = dyn_cast<func::FuncOp>(raise->getParentOp()))
        b.create<func::ReturnOp>(undefined(function.getResultTypes()));
    } else if (auto destination = terminator->getAttrOfType<IntegerAttr>(destinationName)) {
      outcome.payloads[destination.getInt()] = terminator->getOperands();
    } else {
      return outcome;
    }
    terminator->erase();
    return outcome;
  }

  /// No jump leaves the region, so it either yields or raises.
  void lowerBackward(CustomVjpOp op) {
    Block *body = &op.getBackward().front();
    Outcome outcome = lower(body);
    b.setInsertionPointToEnd(body);
    b.setLoc(op.getLoc());
    b.create<YieldOp>(outcome.payloads.empty() ? undefined(op.getInputs().getTypes())
                                               : outcome.payloads[idOf(op)]);
  }

  Outcome lowerRestUnder(Value condition, Operation *first, const Outcome &otherwise) {
    Block *block = first->getBlock();
    b.setInsertionPoint(first);
    auto holder = b.create<IfOp>(TypeRange(), condition);
    Block *rest = &holder.getThenRegion().emplaceBlock();
    holder.getElseRegion().emplaceBlock();
    rest->getOperations().splice(rest->end(), block->getOperations(), first->getIterator(),
                                 block->end());
    Outcome outcome = join(holder, lower(rest), otherwise);
    holder.erase();
    return outcome;
  }

  /// Emits the `scf` form of `op` before it. Normal completion is the destination `idOf(op)`.
  Outcome lowerRegions(Operation *op) {
    if (auto branch = dyn_cast<IfOp>(op)) {
      Outcome onTrue = lower(&branch.getThenRegion().front());
      return join(branch, onTrue, lower(&branch.getElseRegion().front()));
    }
    Block *body = &op->getRegion(0).front();
    Outcome outcome = lower(body);
    b.setInsertionPoint(op);
    b.setLoc(op->getLoc());
    if (isa<ScopeOp>(op)) {
      op->getBlock()->getOperations().splice(op->getIterator(), body->getOperations());
      return outcome;
    }
    auto counted = dyn_cast<ForOp>(op);
    if (!counted)
      return emitWhile(op, llvm::to_vector(op->getOperands()), outcome, idOf(op));
    return outcome.without(idOf(op)).payloads.empty() ? emitFor(counted, outcome)
                                                      : emitInterruptedFor(counted, outcome);
  }

  /// Moves the lowered sides of `branch` into an `scf.if` that yields the outcome of either.
  Outcome join(IfOp branch, const Outcome &onTrue, const Outcome &onFalse) {
    b.setLoc(branch.getLoc());
    const Outcome *sides[] = {&onTrue, &onFalse};
    Block *blocks[] = {&branch.getThenRegion().front(), &branch.getElseRegion().front()};
    SmallVector<Value> yielded[2];
    SmallVector<Value *> awaiting;
    auto choose = [&](Value &result, std::array<Value, 2> options) {
      Value some = options[0] ? options[0] : options[1];
      bool agree = !options[0] || !options[1] || options[0] == options[1];
      if (agree && !llvm::is_contained(blocks, some.getParentBlock())) {
        result = some;
        return;
      }
      for (int side : {0, 1}) {
        b.setInsertionPointToEnd(blocks[side]);
        yielded[side].push_back(options[side] ? options[side] : undefined(some.getType())[0]);
      }
      awaiting.push_back(&result);
    };

    Outcome joined = onTrue;
    for (auto &payload : onFalse.payloads)
      joined.payloads.insert(payload);
    for (auto &[destination, values] : joined.payloads)
      for (auto [i, value] : llvm::enumerate(values)) {
        std::array<Value, 2> options;
        for (int side : {0, 1})
          if (auto found = sides[side]->payloads.find(destination);
              found != sides[side]->payloads.end())
            options[side] = found->second[i];
        choose(value, options);
      }
    if (joined.payloads.size() > 1) {
      b.setInsertionPoint(branch);
      std::array<Value, 2> codes = {onTrue.code, onFalse.code};
      for (int side : {0, 1})
        if (sides[side]->payloads.size() == 1)
          codes[side] = constant(sides[side]->payloads.front().first);
      if (onTrue.code || onFalse.code)
        choose(joined.code, codes);
      else
        joined.code = b.create<arith::SelectOp>(branch.getCondition(), codes[0], codes[1]);
    }

    for (int side : {0, 1}) {
      b.setInsertionPointToEnd(blocks[side]);
      b.create<scf::YieldOp>(yielded[side]);
    }
    b.setInsertionPoint(branch);
    auto lowered = b.create<scf::IfOp>(ValueRange(yielded[0]).getTypes(), branch.getCondition(),
                                       /*addThenBlock=*/false, /*addElseBlock=*/false);
    lowered.getThenRegion().takeBody(branch.getThenRegion());
    lowered.getElseRegion().takeBody(branch.getElseRegion());
    for (auto [place, result] : llvm::zip(awaiting, lowered.getResults()))
      *place = result;
    return joined;
  }

  Outcome emitFor(ForOp loop, Outcome trip) {
    Destination own = idOf(loop);
    auto lowered = b.create<scf::ForOp>(b.create<arith::ConstantIntOp>(0, 64), loop.getCount(),
                                        b.create<arith::ConstantIntOp>(1, 64), loop.getInits());
    lowered->setDiscardableAttrs(loop->getDiscardableAttrDictionary());
    lowered.getRegion().takeBody(loop.getBody());
    b.setInsertionPointToEnd(lowered.getBody());
    b.create<scf::YieldOp>(trip.payloads.empty() ? undefined(loop.getResultTypes())
                                                 : trip.payloads[own]);
    Outcome outcome;
    outcome.payloads[own] = lowered.getResults();
    return outcome;
  }

  /// A counted loop that can be left early is a loop that tests its own counter.
  Outcome emitInterruptedFor(ForOp loop, Outcome trip) {
    // Codes in the body already use the loop's number for going round, so finishing gets a new one.
    Destination again = idOf(loop), done = ids[loop] = nextId++;
    SmallVector<Value> inits{b.create<arith::ConstantIntOp>(0, 64)};
    llvm::append_range(inits, loop.getInits());
    Block *body = &loop.getBody().front();
    Value counter = body->getArgument(0);
    b.setInsertionPointToStart(body);
    Value next = b.create<arith::AddIOp>(counter, b.create<arith::ConstantIntOp>(1, 64));
    Value more = b.create<arith::CmpIOp>(arith::CmpIPredicate::slt, counter, loop.getCount());
    auto holder = b.create<IfOp>(TypeRange(), more);
    Block *taken = &holder.getThenRegion().emplaceBlock();
    holder.getElseRegion().emplaceBlock();
    taken->getOperations().splice(taken->end(), body->getOperations(), ++holder->getIterator(),
                                  body->end());

    if (trip.payloads.count(again))
      trip.payloads[again].insert(trip.payloads[again].begin(), next);
    Outcome finished;
    llvm::append_range(finished.payloads[done], body->getArguments().drop_front());
    Outcome step = join(holder, trip, finished);
    holder.erase();
    return emitWhile(loop, inits, step, again);
  }

  Outcome emitWhile(Operation *loop, ValueRange inits, const Outcome &trip, Destination again) {
    Block *body = &loop->getRegion(0).front();
    b.setInsertionPointToStart(body);
    b.create<PollOp>();
    b.setInsertionPointToEnd(body);
    Outcome outcome = trip.without(again);
    SmallVector<Value> forwarded =
        trip.payloads.count(again) ? trip.payloads.lookup(again) : undefined(inits.getTypes());
    SmallVector<Value *> awaiting;
    if (outcome.code)
      awaiting.push_back(&outcome.code);
    for (auto &payload : outcome.payloads)
      llvm::append_range(awaiting, llvm::make_pointer_range(payload.second));
    for (Value *value : awaiting)
      forwarded.push_back(*value);
    b.create<scf::ConditionOp>(took(trip, again), forwarded);

    b.setInsertionPoint(loop);
    TypeRange types = ValueRange(forwarded).getTypes();
    auto lowered = b.create<scf::WhileOp>(types, inits);
    lowered.getBefore().takeBody(loop->getRegion(0));
    SmallVector<Location> locations(types.size(), b.getLoc());
    Block *after = b.createBlock(&lowered.getAfter(), {}, types, locations);
    b.create<scf::YieldOp>(after->getArguments().take_front(inits.size()));
    for (auto [place, result] : llvm::zip(awaiting, lowered.getResults().drop_front(inits.size())))
      *place = result;
    return outcome;
  }

  ImplicitLocOpBuilder b;
  DenseMap<Operation *, Destination> ids;
  Destination nextId = 0;
};

struct LowerExitsPass : rf::impl::LowerExitsBase<LowerExitsPass> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (!function.isExternal())
      ExitLowering(function).lower(&function.front());
  }
};

} // namespace

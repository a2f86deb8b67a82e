#include "Analysis/Carries.h"
#include "Analysis/Hazards.h"
#include "Support/DeadCode.h"
#include "Support/Passes.h"

namespace mlir::rf {
#define GEN_PASS_DEF_PROMOTEREFS
#include "Passes.h.inc"
} // namespace mlir::rf

using namespace mlir;
using namespace mlir::rf;

namespace {

Type valueTypeOf(Value ref) {
  auto type = cast<RefType>(ref.getType());
  return RankedTensorType::get(type.getShape(), type.getElementType());
}

/// Gives each constant ref a tensor twin, and points the ref's readers at the twin. Refs that are
/// then unused are left for dead code elimination.
class Promotion {
public:
  explicit Promotion(func::FuncOp function) : function(function), roots(function) {
    function.walk([&](Operation *op) {
      for (Value target : writtenBy(op))
        written.set_union(roots.of(target));
      if (roots.fetchesFromLists(op))
        written.set_union(roots.allListed());
      // No tensor can stand for a tape, which has no size.
      if (isa<TapeOp, SlotOp>(op))
        written.set_union(roots.of(op->getResult(0)));
    });
    carries = choicesWithin(function);
    llvm::erase_if(carries, [](Carry &carry) { return !isa<RefType>(carry.targets[0].getType()); });
    findPinned();
  }

  void run() {
    SmallVector<Operation *> readers;
    function.walk([&](Operation *op) {
      if (isa<ReadOp, LoadOp, DimOp>(op) && isa<RefType>(op->getOperand(0).getType()) &&
          isConstant(op->getOperand(0)))
        readers.push_back(op);
    });
    llvm::erase_if(carries, [&](Carry &carry) { return pinned.contains(carry.targets[0]); });
    for (Carry &carry : carries)
      for (Value target : carry.targets)
        twins[target] = target;
    for (Carry &carry : carries)
      for (OpOperand *source : carry.sources)
        source->set(twinOf(source->get()));

    SmallVector<Value> replacements;
    for (Operation *reader : readers)
      replacements.push_back(twinOf(reader->getOperand(0)));
    for (auto [ref, twin] : twins)
      if (ref == twin)
        twin.setType(valueTypeOf(ref));
    for (auto [reader, twin] : llvm::zip(readers, replacements))
      replace(reader, twin);
    // A twin may be an earlier read, so reads go only after all have been redirected.
    for (Operation *reader : readers)
      if (isa<ReadOp>(reader))
        reader->getResult(0).replaceAllUsesWith(reader->getOperand(0));
    for (Operation *reader : readers)
      if (!isa<DimOp>(reader))
        reader->erase();
  }

private:
  bool isConstant(Value ref) {
    return llvm::none_of(roots.of(ref), [&](Value root) { return written.contains(root); });
  }

  /// A ref is pinned if it must stay a ref: it may be written, or something can see its identity.
  void findPinned() {
    DenseMap<Value, Carry *> carryOf;
    DenseMap<OpOperand *, Carry *> carried;
    SmallVector<Value> pending;
    for (Carry &carry : carries) {
      for (OpOperand *source : carry.sources)
        carried[source] = &carry;
      for (Value target : carry.targets)
        carryOf[target] = &carry;
      if (!isConstant(carry.targets[0]))
        pending.push_back(carry.targets[0]);
    }
    function.walk([&](Operation *op) {
      if (!isa<ReadOp, LoadOp, DimOp>(op) && !op->hasTrait<View>())
        for (OpOperand &operand : op->getOpOperands())
          if (isa<RefType>(operand.get().getType()) && !carried.contains(&operand))
            pending.push_back(operand.get());
    });
    while (!pending.empty()) {
      Value ref = pending.pop_back_val();
      if (!pinned.insert(ref).second)
        continue;
      if (Value source = viewedBy(ref.getDefiningOp()))
        pending.push_back(source);
      if (Carry *carry = carryOf.lookup(ref)) {
        pending.append(carry->targets);
        for (OpOperand *source : carry->sources)
          pending.push_back(source->get());
        // A carried ref may be undefined, and to pass it on as a tensor would be to read it.
        for (OpOperand &use : ref.getUses())
          if (Carry *next = carried.lookup(&use))
            pending.append(next->targets);
      }
    }
  }

  Value twinOf(Value ref) {
    if (Value twin = twins.lookup(ref))
      return twin;
    Value twin = makeTwin(ref);
    return twins[ref] = twin;
  }

  /// The program asked for a new array here. Once its `rf.ref` is gone, and ops such as `x * 1`
  /// have folded, only this mark tells the read that is left from a copy of our own making.
  void markRequested(Value tensor) {
    SmallVector<Value> pending{tensor};
    DenseSet<Operation *> seen;
    while (!pending.empty()) {
      Operation *op = pending.pop_back_val().getDefiningOp();
      if (auto read = dyn_cast_or_null<ReadOp>(op); read && !isConstant(read.getSource()))
        read->setAttr("rf.requested", UnitAttr::get(op->getContext()));
      else if (op && !read && seen.insert(op).second &&
               (viewedBy(op) || isa<UnaryOp, BinaryOp, SelectOp, CastOp>(op)))
        llvm::append_range(pending, op->getOperands());
    }
  }

  Value makeTwin(Value ref) {
    ImplicitLocOpBuilder b(ref.getLoc(), ref.getContext());
    b.setInsertionPointAfterValue(ref);
    Operation *definition = ref.getDefiningOp();
    if (auto made = dyn_cast_or_null<RefOp>(definition)) {
      if (!isScalar(made.getValue().getType())) {
        markRequested(made.getValue());
        return made.getValue();
      }
      return b.create<BroadcastOp>(valueTypeOf(ref), made.getValue(), ValueRange(),
                                   ArrayRef<int64_t>());
    }
    if (isa_and_nonnull<UndefOp>(definition))
      return b.create<UndefOp>(valueTypeOf(ref));
    if (Value source = viewedBy(definition)) {
      Value viewed = twinOf(source);
      if (!pinned.contains(ref)) {
        definition->setOperand(0, viewed);
        return ref;
      }
      Operation *view = b.clone(*definition);
      view->setOperand(0, viewed);
      view->getResult(0).setType(valueTypeOf(ref));
      return view->getResult(0);
    }
    return b.create<ReadOp>(ref);
  }

  static void replace(Operation *reader, Value twin) {
    if (auto load = dyn_cast<LoadOp>(reader))
      load.replaceAllUsesWith(
          OpBuilder(load).create<ExtractOp>(load.getLoc(), twin, load.getIndices()).getResult());
    else
      reader->setOperand(0, twin);
  }

  func::FuncOp function;
  Roots roots;
  RootSet written;
  SmallVector<Carry> carries;
  DenseSet<Value> pinned;
  /// A ref that is its own twin changes type in place.
  DenseMap<Value, Value> twins;
};

struct PromoteRefsPass : rf::impl::PromoteRefsBase<PromoteRefsPass> {
  void runOnOperation() override {
    eraseUnusedOps(getOperation());
    Promotion(getOperation()).run();
    eraseUnusedOps(getOperation());
  }
};

} // namespace

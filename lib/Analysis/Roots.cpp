#include "Analysis/Roots.h"

#include "Analysis/Carries.h"
#include "Dialect/RF.h"
#include "Support/CompiledCalls.h"

using namespace mlir;
using namespace mlir::rf;

static bool isStorage(Value value) { return isa<RefType, MemRefType>(value.getType()); }

Value rf::viewedBy(Operation *op) {
  bool isView = op && (op->hasTrait<View>() ||
                       isa<memref::ReinterpretCastOp, memref::CastOp,
                           memref::ExtractStridedMetadataOp, UnrealizedConversionCastOp>(op));
  return isView ? op->getOperand(0) : Value();
}

Roots::Roots(func::FuncOp function) {
  DenseMap<Attribute, Value> overlapping;
  for (BlockArgument argument : function.getArguments()) {
    Attribute group = function.getArgAttr(argument.getArgNumber(), "rf.overlap");
    if (function.isPrivate() && isStorage(argument))
      group = UnitAttr::get(function.getContext());
    if (group)
      known[argument].insert(overlapping.try_emplace(group, argument).first->second);
  }

  SmallVector<std::pair<Value, Value>> flows;
  SmallVector<Value> stored, loaded, leaving;
  for (Carry &carry : choicesWithin(function))
    for (OpOperand *source : carry.sources)
      for (Value target : carry.targets)
        if (isStorage(target))
          flows.emplace_back(source->get(), target);
  function.walk([&](Operation *op) {
    if (isa<UndefOp, ub::PoisonOp>(op))
      known[op->getResult(0)];
    else if (isa<ListSetOp>(op) || isCallOf(op, Service::ListSet))
      llvm::append_range(stored, llvm::make_filter_range(op->getOperands(), isStorage));
    else if (isa<ListGetOp>(op) || isCallOf(op, Service::ListGet))
      llvm::append_range(loaded, llvm::make_filter_range(op->getResults(), isStorage));
    else if (isa<func::ReturnOp, CheckOp, RaiseOp>(op) || isCallOf(op, Service::Exit))
      llvm::append_range(leaving, llvm::make_filter_range(op->getOperands(), isStorage));
    if (!compiledCallee(op))
      return;
    // The first array result stands for all the storage that the callee made.
    auto results = llvm::make_filter_range(op->getResults(), isStorage);
    for (Value result : results) {
      known[result].insert(*results.begin());
      for (Value operand : llvm::make_filter_range(op->getOperands(), isStorage))
        flows.emplace_back(operand, result);
    }
  });
  for (auto [source, target] : flows)
    known[target];
  for (Value value : loaded)
    known[value];

  for (bool changed = true; changed;) {
    changed = false;
    for (auto [source, target] : flows) {
      RootSet incoming = of(source);
      changed |= known[target].set_union(incoming);
    }
    for (Value value : stored)
      changed |= listed.set_union(of(value));
    for (Value value : loaded)
      changed |= known[value].set_union(listed);
  }
  escaping.insert(listed.begin(), listed.end());
  for (Value value : leaving)
    for (Value root : of(value))
      escaping.insert(root);
}

RootSet Roots::of(Value array) const {
  while (Value source = viewedBy(array.getDefiningOp()))
    array = source;
  if (auto found = known.find(array); found != known.end())
    return found->second;
  RootSet own;
  own.insert(array);
  return own;
}

bool Roots::mayAlias(Value a, Value b) const {
  RootSet others = of(b);
  return llvm::any_of(of(a), [&](Value root) { return others.contains(root); });
}

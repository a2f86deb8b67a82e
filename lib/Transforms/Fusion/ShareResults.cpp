#include "Analysis/Hazards.h"
#include "Transforms/Fusion/Kernels.h"

using namespace mlir;
using namespace mlir::rf;

static bool haveOneLayout(Value first, Value second) {
  auto a = cast<MemRefType>(first.getType()), b = cast<MemRefType>(second.getType());
  return a.hasStaticShape() && a.getShape() == b.getShape() &&
         getStridesAndOffset(a).first == getStridesAndOffset(b).first;
}

/// Whether all other users of the temporary are kernels that would find the same in `copy`.
static bool canStandFor(OpOperand &copy, OpOperand &temporary, const Hazards &hazards) {
  auto writer = cast<linalg::GenericOp>(copy.getOwner());
  Operation *allocation = temporary.get().getDefiningOp<memref::AllocOp>();
  if (!allocation || allocation->getBlock() != writer->getBlock() ||
      !writer.getMatchingBlockArgument(&temporary).use_empty() ||
      writer.getMatchingIndexingMap(&copy) != writer.getMatchingIndexingMap(&temporary) ||
      !haveOneLayout(copy.get(), temporary.get()))
    return false;
  return llvm::all_of(temporary.get().getUses(), [&](OpOperand &use) {
    auto reader = dyn_cast<linalg::GenericOp>(use.getOwner());
    if (&use == &temporary)
      return true;
    return reader && reader.isDpsInput(&use) &&
           hazards.position(reader) > hazards.position(writer) &&
           !hazards.isWrittenBetween(copy.get(), writer, reader) &&
           llvm::none_of(reader.getOutputs(),
                         [&](Value output) { return hazards.mayAlias(output, copy.get()); });
  });
}

bool rf::shareResults(func::FuncOp function) {
  std::optional<Hazards> hazards;
  bool changed = false;
  function.walk([&](linalg::GenericOp kernel) {
    ValueRange yielded = kernel.getBody()->getTerminator()->getOperands();
    for (auto [i, value] : llvm::enumerate(yielded))
      for (auto [j, other] : llvm::enumerate(yielded)) {
        OpOperand &temporary = *kernel.getDpsInitOperand(i), &copy = *kernel.getDpsInitOperand(j);
        if (i == j || value != other || isNeverRead(temporary.get()))
          continue;
        if (!hazards)
          hazards.emplace(function);
        if (!canStandFor(copy, temporary, *hazards))
          continue;
        temporary.get().replaceAllUsesExcept(copy.get(), kernel);
        changed = true;
      }
  });
  return changed;
}

// What an op of the linalg stage would ask of a kernel that held it.

#ifndef REFLUENT_CODEGEN_GPU_SURVEY_H
#define REFLUENT_CODEGEN_GPU_SURVEY_H

#include "Analysis/KernelLayout.h"
#include "Analysis/Roots.h"

namespace mlir::rf {

/// The values from outside that `root` or an op within it uses. Unlike upstream's, this includes
/// those that have been moved into another kernel, and so are no longer above it.
SetVector<Value> capturesOf(Operation *root);

/// Visits each array whose elements `root`, or an op within it, reads or writes.
void forEachAccess(Operation *root, function_ref<void(Value array, bool writes)> visit);

/// Like `Roots::mayAlias`, but also right for arrays that were made from an address.
bool mayOverlap(Value a, Value b, const Roots &roots);

/// About the most iterations that the kernel can have, going by the storage that it views.
/// Infinite if nothing tells.
double mostIterations(linalg::GenericOp kernel, const Roots &roots);

/// Whether the threads of a reduction should take neighbouring outputs rather than neighbouring
/// terms, because those are the neighbours in memory.
bool reducesColumns(const KernelLayout &layout);

/// The number of outputs and of terms for each, with a guess for what is dynamic.
struct ReductionSize {
  explicit ReductionSize(const KernelLayout &layout);
  double outputs, terms;
};

struct Survey {
  Survey(Operation *root, const Roots &roots);

  /// What keeps it out of a kernel, in words. Empty if nothing does.
  StringRef obstacle;
  /// The iterations of the largest `linalg.generic`.
  double largest = 0;
  int64_t ops = 0, parameters = 0;
  bool touchesMemory = false, holdsInnerLanes = false, mayFail = false, failsWithArrays = false;
};

} // namespace mlir::rf

#endif // REFLUENT_CODEGEN_GPU_SURVEY_H

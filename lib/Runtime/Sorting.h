// Lets a host replace the runtime's sorts, which are stable, with its own, to get its order of
// ties.

#ifndef REFLUENT_RUNTIME_SORTING_H
#define REFLUENT_RUNTIME_SORTING_H

#include "Runtime/Operand.h"

namespace refluent {

/// The signatures are those of NumPy's `PyArray_SortFunc` and `PyArray_ArgSortFunc`. Hooks are
/// called from any thread, on dense values, with a null `array`, and return a negative number if
/// they run out of memory. A null hook selects the runtime's own sort.
struct SortHooks {
  int (*sort)(void *values, intptr_t count, void *array) = nullptr;
  /// Permutes `indices`, which start as 0, 1, 2 and so on, and leaves `values` unchanged.
  int (*argsort)(void *values, intptr_t *indices, intptr_t count, void *array) = nullptr;
};

/// `isUnsigned` matters only for I8 to I64. Must not be called while compiled code runs.
void setSortHooks(Element element, bool isUnsigned, bool stable, SortHooks hooks);

} // namespace refluent

#endif // REFLUENT_RUNTIME_SORTING_H

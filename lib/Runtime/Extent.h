#ifndef REFLUENT_RUNTIME_EXTENT_H
#define REFLUENT_RUNTIME_EXTENT_H

#include "Runtime/Operand.h"

#include <algorithm>

namespace refluent {

/// The addresses from an array's lowest byte to just past its highest.
struct Extent {
  intptr_t begin, end;

  /// The strides count units of `strideBytes`.
  static Extent of(void *data, int rank, const int64_t *sizes, const int64_t *strides,
                   int64_t strideBytes, int64_t itemBytes) {
    auto start = reinterpret_cast<intptr_t>(data);
    Extent extent{start, start + itemBytes};
    for (int axis = 0; axis < rank; ++axis) {
      if (sizes[axis] == 0)
        return {start, start};
      (strides[axis] < 0 ? extent.begin : extent.end) +=
          (sizes[axis] - 1) * strides[axis] * strideBytes;
    }
    return extent;
  }

  static Extent of(const Operand &array) {
    int64_t width = byteWidth(array.element);
    return of(array.data, array.rank, array.sizes, array.strides, width, width);
  }

  void *start() const { return reinterpret_cast<void *>(begin); }
  uint64_t bytes() const { return end - begin; }
  bool isEmpty() const { return begin == end; }
  bool contains(Extent other) const {
    return other.isEmpty() || (begin <= other.begin && other.end <= end);
  }
  bool meets(Extent other) const {
    return !isEmpty() && !other.isEmpty() && begin < other.end && other.begin < end;
  }
  /// The smallest that contains both.
  Extent joined(Extent other) const {
    if (isEmpty() || other.isEmpty())
      return other.isEmpty() ? *this : other;
    return {std::min(begin, other.begin), std::max(end, other.end)};
  }
};

} // namespace refluent

#endif // REFLUENT_RUNTIME_EXTENT_H

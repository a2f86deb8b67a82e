// One matrix product of any sizes and strides, done directly or fitted to what BLAS accepts.

#ifndef REFLUENT_RUNTIME_ROUTINES_PRODUCT_H
#define REFLUENT_RUNTIME_ROUTINES_PRODUCT_H

#include <cstdint>
#include <vector>

namespace refluent {

template <typename T>
struct MatrixView {
  T *data;
  int64_t rows, columns, rowStride, columnStride;

  T &operator()(int64_t row, int64_t column) const {
    return data[row * rowStride + column * columnStride];
  }
  MatrixView transposed() const { return {data, columns, rows, columnStride, rowStride}; }
  MatrixView rowRange(int64_t begin, int64_t end) const {
    return {data + begin * rowStride, end - begin, columns, rowStride, columnStride};
  }
  MatrixView columnRange(int64_t begin, int64_t end) const {
    return transposed().rowRange(begin, end).transposed();
  }
  bool operator==(const MatrixView &) const = default;
};

/// Multiplies matrices that do not change while it lives: it remembers its last copy of each
/// factor, so that one broadcast over a batch is packed once.
template <typename T>
class Multiplier {
public:
  using Input = MatrixView<const T>;

  /// c = a b, or c += a b. No size is zero, and c's column stride is 1.
  void multiply(Input a, Input b, MatrixView<T> c, bool accumulate = false);

private:
  struct Packed {
    /// A view of the same values that BLAS can read.
    Input readable(Input matrix);

    Input source{}, copy{};
    std::vector<T> storage;
  };

  Packed packedA, packedB;
};

} // namespace refluent

#endif // REFLUENT_RUNTIME_ROUTINES_PRODUCT_H

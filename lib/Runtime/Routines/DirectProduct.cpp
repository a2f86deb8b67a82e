// One factor is read where it lies, an element at a time, so it may have any strides. The other is
// copied a panel at a time, which then stays in the first cache while the rows of the first go by.

#include "Runtime/Routines/DirectProduct.h"

#include <algorithm>
#include <cstring>

#ifdef __x86_64__
#pragma clang attribute push(__attribute__((target("avx2,fma"))), apply_to = function)
#endif

namespace refluent {
namespace {

/// With two vectors for each, the sums take 12 of the 16 registers.
constexpr int tileRows = 6;
constexpr int64_t panelDepth = 256;
/// So many rows of the first factor stay in the second cache from one panel to the next.
constexpr int64_t blockRows = 22 * tileRows;

template <typename T>
class DirectProduct {
  using Input = MatrixView<const T>;
  typedef T Vector __attribute__((vector_size(32), aligned(sizeof(T))));
  static constexpr int lanes = sizeof(Vector) / sizeof(T);

public:
  static constexpr int panelWidth = 2 * lanes;

  void run(Input a, Input b, MatrixView<T> c, bool accumulate) {
    for (int64_t first = 0; first < a.columns; first += panelDepth) {
      int64_t last = std::min(first + panelDepth, a.columns);
      for (int64_t left = 0; left < c.columns; left += panelWidth) {
        int64_t right = std::min(left + panelWidth, c.columns);
        pack(b.rowRange(first, last).columnRange(left, right));
        multiplyByPanel(a.columnRange(first, last), c.columnRange(left, right),
                        accumulate || first > 0);
      }
    }
  }

private:
  static Vector &vectorAt(T *first) { return *reinterpret_cast<Vector *>(first); }
  static Vector vectorAt(const T *first) { return *reinterpret_cast<const Vector *>(first); }

  /// Interleaving the two halves as many times as the size has factors of two is a transposition.
  static void transpose(Vector (&square)[lanes]) {
#pragma unroll
    for (int round = 1; round < lanes; round *= 2) {
      Vector mixed[lanes];
#pragma unroll
      for (int i = 0; i < lanes / 2; ++i) {
        Vector x = square[i], y = square[i + lanes / 2];
        if constexpr (lanes == 4) {
          mixed[2 * i] = __builtin_shufflevector(x, y, 0, 4, 1, 5);
          mixed[2 * i + 1] = __builtin_shufflevector(x, y, 2, 6, 3, 7);
        } else {
          mixed[2 * i] = __builtin_shufflevector(x, y, 0, 8, 1, 9, 2, 10, 3, 11);
          mixed[2 * i + 1] = __builtin_shufflevector(x, y, 4, 12, 5, 13, 6, 14, 7, 15);
        }
      }
#pragma unroll
      for (int i = 0; i < lanes; ++i)
        square[i] = mixed[i];
    }
  }

  void pack(Input b) {
    int64_t row = 0;
    if (b.columns == panelWidth && b.columnStride == 1) {
      for (; row < b.rows; ++row)
        std::memcpy(panel[row], &b(row, 0), sizeof(panel[row]));
    } else if (b.columns == panelWidth && b.rowStride == 1) {
      for (; row + lanes <= b.rows; row += lanes)
        for (int column = 0; column < panelWidth; column += lanes) {
          Vector square[lanes];
          for (int i = 0; i < lanes; ++i)
            square[i] = vectorAt(&b(row, column + i));
          transpose(square);
          for (int i = 0; i < lanes; ++i)
            vectorAt(&panel[row + i][column]) = square[i];
        }
    }
    for (; row < b.rows; ++row) {
      std::memset(panel[row], 0, sizeof(panel[row]));
#pragma clang loop vectorize(disable)
      for (int64_t column = 0; column < b.columns; ++column)
        panel[row][column] = b(row, column);
    }
  }

  void multiplyByPanel(Input a, MatrixView<T> c, bool accumulate) {
    for (int64_t top = 0, rows; top < c.rows; top += rows) {
      // Fewer than four rows cannot hide the latency of their sums, so two tiles share the rest.
      int64_t left = c.rows - top;
      rows = left <= tileRows ? left : left < tileRows + 4 ? 4 : tileRows;
      multiplyRows<tileRows>(a.rowRange(top, top + rows), c.rowRange(top, top + rows), accumulate);
    }
  }

  /// For at most `Rows` rows.
  template <int Rows>
  void multiplyRows(Input a, MatrixView<T> c, bool accumulate) {
    if constexpr (Rows > 1)
      if (c.rows < Rows)
        return multiplyRows<Rows - 1>(a, c, accumulate);
    Vector sums[Rows][2] = {};
#pragma unroll 2
    for (int64_t p = 0; p < a.columns; ++p) {
      Vector low = vectorAt(panel[p]), high = vectorAt(panel[p] + lanes);
#pragma unroll
      for (int row = 0; row < Rows; ++row) {
#pragma clang fp contract(fast)
        sums[row][0] += a(row, p) * low;
        sums[row][1] += a(row, p) * high;
      }
    }
    if (c.columns == panelWidth && c.columnStride == 1) {
#pragma unroll
      for (int row = 0; row < Rows; ++row)
#pragma unroll
        for (int half = 0; half < 2; ++half) {
          Vector &target = vectorAt(&c(row, half * lanes));
          target = accumulate ? target + sums[row][half] : sums[row][half];
        }
      return;
    }
    T tile[Rows][panelWidth];
#pragma unroll
    for (int row = 0; row < Rows; ++row) {
      vectorAt(tile[row]) = sums[row][0];
      vectorAt(tile[row] + lanes) = sums[row][1];
    }
    scatter({tile[0], Rows, c.columns, panelWidth, 1}, c, accumulate);
  }

  [[gnu::noinline]] static void scatter(Input tile, MatrixView<T> c, bool accumulate) {
    for (int64_t row = 0; row < c.rows; ++row)
#pragma clang loop vectorize(disable)
      for (int64_t column = 0; column < c.columns; ++column)
        c(row, column) = accumulate ? c(row, column) + tile(row, column) : tile(row, column);
  }

  alignas(64) T panel[panelDepth][panelWidth];
};

} // namespace
} // namespace refluent

#ifdef __x86_64__
#pragma clang attribute pop
#endif

namespace refluent {

/// OpenBLAS has kernels of this kind for AVX-512, where they are twice as wide as these.
static bool suitsProcessor() {
#ifdef __x86_64__
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
         !__builtin_cpu_supports("avx512f");
#else
  return false;
#endif
}

/// Whether the elements that one sum needs are far apart, in a factor too large to stay in cache.
template <typename T>
static bool isSlowToWalk(MatrixView<const T> rows) {
  constexpr double cachedBytes = 2 << 20;
  return rows.columnStride != 1 && double(rows.rows) * rows.columns * sizeof(T) > cachedBytes;
}

template <typename T>
bool multiplyDirectly(MatrixView<const T> a, MatrixView<const T> b, MatrixView<T> c,
                      bool accumulate) {
  constexpr int64_t thin = 64, small = 128, width = DirectProduct<T>::panelWidth;
  auto [shortest, longest] = std::minmax({c.rows, c.columns, a.columns});
  if (!suitsProcessor() || (shortest > thin && longest > small) || isSlowToWalk(a) ||
      isSlowToWalk(b.transposed()))
    return false;
  DirectProduct<T> product;
  // Long sums repay storing the result an element at a time, if that fills the vectors.
  if (c.columns < width && c.rows >= width && a.columns >= thin) {
    product.run(b.transposed(), a.transposed(), c.transposed(), accumulate);
    return true;
  }
  if (c.columns < width / 2 && a.columns < thin)
    return false;
  for (int64_t top = 0; top < c.rows; top += blockRows) {
    int64_t bottom = std::min(top + blockRows, c.rows);
    product.run(a.rowRange(top, bottom), b, c.rowRange(top, bottom), accumulate);
  }
  return true;
}

template bool multiplyDirectly(MatrixView<const float>, MatrixView<const float>, MatrixView<float>,
                               bool);
template bool multiplyDirectly(MatrixView<const double>, MatrixView<const double>,
                               MatrixView<double>, bool);

} // namespace refluent

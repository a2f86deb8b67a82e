// Shares a batch of matrix products among threads.

#include "Runtime/Routines/Batch.h"
#include "Runtime/Routines/Blas.h"
#include "Runtime/Routines/Product.h"
#include "Runtime/Routines/Table.h"

#include <numeric>
#include <span>

namespace refluent {

/// The fewest multiply-adds worth giving to a thread.
constexpr double threadWork = 1 << 18;
/// What starting one product costs, in multiply-adds.
constexpr double productOverhead = 1 << 11;

namespace {
/// How each result is cut into tiles, each of them one single-threaded BLAS call. That beats
/// OpenBLAS's own threading, whose threads wait for each other after every packed panel.
struct Grid {
  int64_t rows = 1, columns = 1;
};
} // namespace

static Grid chooseGrid(int64_t count, int64_t m, int64_t n, int64_t k) {
  // Enough tiles for equal shares, unless there are so many products that the odd one is noise.
  int64_t threads = threadCount();
  int64_t even = count >= 8 * threads ? 1 : threads / std::gcd(count, threads);
  int64_t tiles = std::min<double>(even, double(m) * n * k / threadWork);
  // A tile packs its own rows of a and columns of b, so square tiles repeat the least work. Wide
  // ones measure better still, as they share no cache lines of the result.
  auto cost = [&](Grid grid) { return 3.0 * m / grid.rows + 1.0 * n / grid.columns; };
  Grid best;
  for (int64_t rows = 1; rows <= std::min(tiles, m); ++rows) {
    Grid grid{rows, std::min(tiles / rows, n)};
    if (std::pair(-grid.rows * grid.columns, cost(grid)) <
        std::pair(-best.rows * best.columns, cost(best)))
      best = grid;
  }
  return best;
}

/// Where a part starts: on a multiple of the BLAS kernels' width, if the parts are long enough.
static int64_t cut(int64_t length, int64_t parts, int64_t part) {
  if (part == 0 || part == parts)
    return part ? length : 0;
  int64_t unit = length >= 32 * parts ? 8 : 1;
  return length * part / parts / unit * unit;
}

template <typename T>
static MatrixView<const T> firstMatrix(const Operand &array) {
  const int64_t *strides = array.strides + array.rank - 2;
  return {array.as<T>(), rowsOf(array), columnsOf(array), strides[0], strides[1]};
}

template <typename T>
static void matmulAs(const Operand *operands, bool accumulate) {
  const Operand &left = operands[0], &right = operands[1];
  T *result = operands[2].as<T>();
  MatrixView<const T> a = firstMatrix<T>(left), b = firstMatrix<T>(right);
  int64_t n = b.columns, k = a.columns, size = batchCount(operands[2], 0);
  if (size == 0 || k == 0) {
    // The empty sum is a positive zero, and adding that changes a negative one.
    for (T &element : std::span(result, size))
      element = accumulate ? element + T(0) : T(0);
    return;
  }

  // Where b stays the same and a's rows run on evenly, as in `x[batch, time, :] @ weights`, the
  // batch is one tall product.
  int64_t stacked = 1;
  for (int axis = left.rank - 3; axis >= 0; --axis) {
    if (left.sizes[axis] == 1)
      continue;
    if (right.strides[axis] != 0 || (a.rows > 1 && left.strides[axis] != a.rows * a.rowStride))
      break;
    a.rowStride = left.strides[axis] / a.rows;
    a.rows *= left.sizes[axis];
    stacked *= left.sizes[axis];
  }
  int64_t m = a.rows, count = size / (m * n);

  blas::ThreadLimit limit;
  Grid grid = chooseGrid(count, m, n, k);
  int64_t tiles = grid.rows * grid.columns;
  bool inParallel = count * (double(m) * n * k + productOverhead) >= 2 * threadWork;
  forEachRange(count * tiles, inParallel, [&](int64_t begin, int64_t end) {
    Multiplier<T> multiplier;
    for (int64_t index = begin; index < end; ++index) {
      int64_t item = index / tiles, row = index % tiles / grid.columns,
              column = index % grid.columns;
      int64_t top = cut(m, grid.rows, row), bottom = cut(m, grid.rows, row + 1);
      int64_t first = cut(n, grid.columns, column), last = cut(n, grid.columns, column + 1);
      MatrixView<const T> x = a.rowRange(top, bottom), y = b.columnRange(first, last);
      x.data += batchOffset(left, 2, item * stacked);
      y.data += batchOffset(right, 2, item * stacked);
      MatrixView<T> c{result + item * m * n, m, n, n, 1};
      multiplier.multiply(x, y, c.rowRange(top, bottom).columnRange(first, last), accumulate);
    }
  });
}

static void matmulOfAnyType(const Operand *operands, bool accumulate) {
  switch (operands[0].element) {
  case Element::F32:
    return matmulAs<float>(operands, accumulate);
  case Element::F64:
    return matmulAs<double>(operands, accumulate);
  case Element::C64:
    return matmulAs<std::complex<float>>(operands, accumulate);
  default:
    return matmulAs<std::complex<double>>(operands, accumulate);
  }
}

void routines::matmul(const Operand *operands) { matmulOfAnyType(operands, false); }

void routines::matmulAdd(const Operand *operands) { matmulOfAnyType(operands, true); }

} // namespace refluent

// The least-squares solution of least norm.

#include "Runtime/Routines/FortranMatrix.h"
#include "Runtime/Routines/Table.h"

namespace refluent {

using namespace lapack;

void routines::lstsq(const Operand *operands) {
  const Operand &matrices = operands[0], &rightSides = operands[1];
  double rcond = *operands[2].as<double>();
  forEachMatrixRange(matrices, [&]<typename T>(int64_t begin, int64_t end) {
    int m = checkedSize(rowsOf(matrices)), n = checkedSize(columnsOf(matrices)), k = std::min(m, n);
    // LAPACK needs a right-hand side even if only the rank and singular values are wanted.
    int r = std::max(checkedSize(columnsOf(rightSides)), 1), rank = 0;
    // A bound on the least workspace, whose tree of subproblems has at most 32 levels.
    checkedSize(double(k) * (k + 320.0 + 2.0 * r) + 80.0 * r + std::max(m, n) + 2048);
    // The solution overwrites the right-hand side, and may be the taller of the two.
    FortranMatrix<T> a(m, n), x(std::max(m, n), r);
    FortranMatrix<double> s(k, 1);
    Workspace<T> work;
    Workspace<double> realWork;
    Workspace<int> integerWork;
    auto call = [&] {
      int info = 0;
      if constexpr (isComplex<T>)
        zgelsd_(m, n, r, a.data(), a.stride(), x.data(), x.stride(), s.data(), rcond, rank,
                work.data(), work.size(), realWork.data(), integerWork.data(), info);
      else
        dgelsd_(m, n, r, a.data(), a.stride(), x.data(), x.stride(), s.data(), rcond, rank,
                work.data(), work.size(), integerWork.data(), info);
      return info;
    };
    if (k > 0)
      call();
    work.allocate();
    realWork.allocate();
    integerWork.allocate();

    for (int64_t item = begin; item < end; ++item) {
      a.load(matrices, item);
      x.fill(0);
      x.load(rightSides, item);
      // LAPACK may print or never return if the matrix is not finite.
      int info = !a.isFinite();
      if (!info && k > 0)
        info = call();
      if (info) {
        x.fillWithNan();
        s.fillWithNan();
      }
      x.store(operands[3], item);
      s.storeColumn(operands[4], item);
      operands[5].as<int32_t>()[item] = info ? -1 : rank;
      operands[6].as<int32_t>()[item] = info;
    }
  });
}

} // namespace refluent

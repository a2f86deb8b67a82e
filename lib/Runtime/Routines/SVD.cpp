// The singular value decomposition.

#include "Runtime/Routines/FortranMatrix.h"
#include "Runtime/Routines/Table.h"

namespace refluent {

using namespace lapack;

/// `left` and `right` are both null if only the values are wanted.
static void decompose(const Operand &matrices, const Operand *left, const Operand &values,
                      const Operand *right, const Operand &infos) {
  forEachMatrixRange(matrices, [&]<typename T>(int64_t begin, int64_t end) {
    int m = checkedSize(rowsOf(matrices)), n = checkedSize(columnsOf(matrices)), k = std::min(m, n);
    int uColumns = left ? columnsOf(*left) : 0, vRows = right ? rowsOf(*right) : 0;
    char job = !left ? 'N' : uColumns == k && vRows == k ? 'S' : 'A';
    // LAPACK's documented needs. It cannot be asked for the size of the real workspace.
    double square = left ? double(k) * k : 0, longer = std::max(m, n);
    checkedSize(4 * square + 10.0 * k + longer);
    double realSize =
        left ? std::max(5 * square + 5.0 * k, 2 * longer * k + 2 * square + k) : 7.0 * k;
    std::vector<double> realWork(isComplex<T> ? checkedSize(realSize) : 0);

    FortranMatrix<T> a(m, n), u(m, uColumns), vh(vRows, n);
    FortranMatrix<double> s(k, 1);
    std::vector<int> integerWork(size_t{8} * k);
    Workspace<T> work;
    auto call = [&] {
      int info = 0;
      if constexpr (isComplex<T>)
        zgesdd_(job, m, n, a.data(), a.stride(), s.data(), u.data(), u.stride(), vh.data(),
                vh.stride(), work.data(), work.size(), realWork.data(), integerWork.data(), info,
                1);
      else
        dgesdd_(job, m, n, a.data(), a.stride(), s.data(), u.data(), u.stride(), vh.data(),
                vh.stride(), work.data(), work.size(), integerWork.data(), info, 1);
      return info;
    };
    call();
    work.allocate();

    // LAPACK writes nothing for an empty matrix, whose full factors are identities.
    for (int i = 0; i < uColumns; ++i)
      u(i, i) = 1;
    for (int i = 0; i < vRows; ++i)
      vh(i, i) = 1;

    for (int64_t item = begin; item < end; ++item) {
      a.load(matrices, item);
      // LAPACK may print or never return if the matrix is not finite.
      int info = a.isFinite() ? call() : 1;
      if (info) {
        u.fillWithNan();
        s.fillWithNan();
        vh.fillWithNan();
      }
      s.storeColumn(values, item);
      if (left) {
        u.store(*left, item);
        vh.store(*right, item);
      }
      infos.as<int32_t>()[item] = info;
    }
  });
}

void routines::svd(const Operand *operands) {
  decompose(operands[0], &operands[1], operands[2], &operands[3], operands[4]);
}

void routines::svdvals(const Operand *operands) {
  decompose(operands[0], nullptr, operands[1], nullptr, operands[2]);
}

} // namespace refluent

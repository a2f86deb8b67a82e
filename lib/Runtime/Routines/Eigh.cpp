// Eigenvalues and eigenvectors of symmetric and Hermitian matrices.

#include "Runtime/Routines/FortranMatrix.h"
#include "Runtime/Routines/Table.h"

namespace refluent {

using namespace lapack;

/// `vectors` may be null.
static void diagonalize(const Operand &matrices, bool lower, const Operand &values,
                        const Operand *vectors, const Operand &infos) {
  forEachMatrixRange(matrices, [&]<typename T>(int64_t begin, int64_t end) {
    int n = checkedSize(rowsOf(matrices));
    if (vectors)
      checkedSize(2.0 * n * n + 6.0 * n + 1);
    FortranMatrix<T> a(n, n);
    FortranMatrix<double> w(n, 1);
    Workspace<T> work;
    Workspace<double> realWork;
    Workspace<int> integerWork;
    auto call = [&] {
      char job = vectors ? 'V' : 'N', triangle = lower ? 'L' : 'U';
      int info = 0;
      if constexpr (isComplex<T>)
        zheevd_(job, triangle, n, a.data(), a.stride(), w.data(), work.data(), work.size(),
                realWork.data(), realWork.size(), integerWork.data(), integerWork.size(), info, 1,
                1);
      else
        dsyevd_(job, triangle, n, a.data(), a.stride(), w.data(), work.data(), work.size(),
                integerWork.data(), integerWork.size(), info, 1, 1);
      return info;
    };
    call();
    work.allocate();
    realWork.allocate();
    integerWork.allocate();

    for (int64_t item = begin; item < end; ++item) {
      a.load(matrices, item);
      int info = call();
      if (info) {
        a.fillWithNan();
        w.fillWithNan();
      }
      w.storeColumn(values, item);
      if (vectors)
        a.store(*vectors, item);
      infos.as<int32_t>()[item] = info;
    }
  });
}

void routines::eigh(const Operand *operands) {
  diagonalize(operands[0], isSet(operands[1]), operands[2], &operands[3], operands[4]);
}

void routines::eigvalsh(const Operand *operands) {
  diagonalize(operands[0], isSet(operands[1]), operands[2], nullptr, operands[3]);
}

} // namespace refluent

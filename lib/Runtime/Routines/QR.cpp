// The QR factorisation, by Householder reflections.

#include "Runtime/Routines/FortranMatrix.h"
#include "Runtime/Routines/Table.h"

namespace refluent {

using namespace lapack;

void routines::qr(const Operand *operands) {
  const Operand &matrices = operands[0];
  forEachMatrixRange(matrices, [&]<typename T>(int64_t begin, int64_t end) {
    int m = checkedSize(rowsOf(matrices)), n = checkedSize(columnsOf(matrices)), k = std::min(m, n);
    int qColumns = columnsOf(operands[1]), info = 0;
    FortranMatrix<T> a(m, n), q(m, qColumns), tau(k, 1);
    Workspace<T> factorWork, expandWork;
    auto factor = [&] {
      pick<T>(dgeqrf_, zgeqrf_)(m, n, a.data(), a.stride(), tau.data(), factorWork.data(),
                                factorWork.size(), info);
    };
    auto expand = [&] {
      pick<T>(dorgqr_, zungqr_)(m, qColumns, k, q.data(), q.stride(), tau.data(), expandWork.data(),
                                expandWork.size(), info);
    };
    factor();
    factorWork.allocate(n);
    expand();
    expandWork.allocate(qColumns);

    for (int64_t item = begin; item < end; ++item) {
      a.load(matrices, item);
      factor();
      // The reflections lie below R's diagonal.
      std::copy_n(a.data(), int64_t{m} * k, q.data());
      expand();
      q.store(operands[1], item);
      a.keepTriangle(/*lower=*/false);
      a.store(operands[2], item);
    }
  });
}

} // namespace refluent

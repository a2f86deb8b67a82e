// The Cholesky factor, from a matrix's lower triangle.

#include "Runtime/Routines/FortranMatrix.h"
#include "Runtime/Routines/Table.h"

namespace refluent {

using namespace lapack;

void routines::cholesky(const Operand *operands) {
  const Operand &matrices = operands[0];
  forEachMatrixRange(matrices, [&]<typename T>(int64_t begin, int64_t end) {
    int n = checkedSize(rowsOf(matrices));
    FortranMatrix<T> a(n, n);
    for (int64_t item = begin; item < end; ++item) {
      a.load(matrices, item);
      int info = 0;
      pick<T>(dpotrf_, zpotrf_)('L', n, a.data(), a.stride(), info, 1);
      if (info)
        a.fillWithNan();
      else
        a.keepTriangle(/*lower=*/true);
      a.store(operands[1], item);
      operands[2].as<int32_t>()[item] = info;
    }
  });
}

} // namespace refluent

// Linear systems and determinants, by LU factorisation.

#include "Runtime/Routines/FortranMatrix.h"
#include "Runtime/Routines/Table.h"

namespace refluent {

using namespace lapack;

void routines::solve(const Operand *operands) {
  const Operand &matrices = operands[0], &rightSides = operands[1];
  forEachMatrixRange(matrices, [&]<typename T>(int64_t begin, int64_t end) {
    int n = checkedSize(rowsOf(matrices)), r = checkedSize(columnsOf(rightSides));
    FortranMatrix<T> a(n, n), x(n, r);
    std::vector<int> pivots(n);
    for (int64_t item = begin; item < end; ++item) {
      a.load(matrices, item);
      x.load(rightSides, item);
      int info = 0;
      pick<T>(dgesv_, zgesv_)(n, r, a.data(), a.stride(), pivots.data(), x.data(), x.stride(),
                              info);
      if (info)
        x.fillWithNan();
      x.store(operands[2], item);
      operands[3].as<int32_t>()[item] = info;
    }
  });
}

template <typename T>
static void storeNumber(T value, const Operand &output, int64_t item) {
  using Single = std::conditional_t<isComplex<T>, std::complex<float>, float>;
  if (byteWidth(output.element) == sizeof(T))
    output.as<T>()[item] = value;
  else
    output.as<Single>()[item] = Single(value);
}

/// Gives `use` the number of each matrix, its determinant's phase, and its magnitude's logarithm.
template <typename Use>
static void forEachDeterminant(const Operand &matrices, Use use) {
  forEachMatrixRange(matrices, [&]<typename T>(int64_t begin, int64_t end) {
    int n = checkedSize(rowsOf(matrices));
    FortranMatrix<T> a(n, n);
    std::vector<int> pivots(n);
    for (int64_t item = begin; item < end; ++item) {
      a.load(matrices, item);
      int singular = 0;
      pick<T>(dgetrf_, zgetrf_)(n, n, a.data(), a.stride(), pivots.data(), singular);
      T phase = singular ? 0 : 1;
      double sum = singular ? -INFINITY : 0;
      for (int i = 0; i < n && !singular; ++i) {
        T pivot = a(i, i);
        double magnitude = std::abs(pivot);
        if constexpr (isComplex<T>)
          phase *= pivot / magnitude;
        else if (pivot < 0)
          phase = -phase;
        if (pivots[i] != i + 1)
          phase = -phase;
        sum += std::log(magnitude);
      }
      use(item, phase, sum);
    }
  });
}

void routines::slogdet(const Operand *operands) {
  forEachDeterminant(operands[0], [&]<typename T>(int64_t item, T phase, double logarithm) {
    storeNumber(phase, operands[1], item);
    storeNumber(logarithm, operands[2], item);
  });
}

void routines::det(const Operand *operands) {
  forEachDeterminant(operands[0], [&]<typename T>(int64_t item, T phase, double logarithm) {
    storeNumber(phase * std::exp(logarithm), operands[1], item);
  });
}

} // namespace refluent

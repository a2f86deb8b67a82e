// Matrix products by cuBLAS.

#ifndef REFLUENT_RUNTIME_GPU_PRODUCTS_H
#define REFLUENT_RUNTIME_GPU_PRODUCTS_H

#include "Runtime/Gpu/Driver.h"
#include "Runtime/Operand.h"

#include <memory>
#include <vector>

namespace refluent::gpu {

/// One call of cuBLAS, in its column-major terms. It is all words, so that it can be queued.
struct Gemm {
  struct Matrix {
    Address data;
    int64_t isTransposed, leading, batchStride;
  };

  int64_t element, m, n, k, batch, accumulates;
  Matrix a, b, c;
};

/// The calls that do what `routines::matmul` does, or none if cuBLAS cannot take the operands.
std::vector<Gemm> planProduct(const Operand &a, const Operand &b, const Operand &c,
                              bool accumulates);

/// The context must be current whenever this is used.
class Blas {
public:
  /// With the first of these libraries that works, or null.
  static std::unique_ptr<Blas> open(const Driver &driver,
                                    const std::vector<std::string> &libraries);

  void multiply(const Gemm &gemm, cuda::Stream *stream);

  int version = 0;

private:
  Cublas table;
  cublas::Handle *handle = nullptr;
  cuda::Stream *currentStream = nullptr;
  Address workspace = 0;
};

} // namespace refluent::gpu

#endif // REFLUENT_RUNTIME_GPU_PRODUCTS_H

// Lowers transcendental functions for the CPU.

#ifndef REFLUENT_CODEGEN_CPU_MATHFUNCTIONS_H
#define REFLUENT_CODEGEN_CPU_MATHFUNCTIONS_H

#include "mlir/IR/BuiltinOps.h"

namespace mlir::rf {

/// Replaces the transcendental `math` ops and `arith.remf`, on f32 and f64, and calls to vector
/// declarations such as `@hypot.v4` and `@erfcf.v8`. Scalars become calls of the C library, so the
/// module must not define functions with its names. Vectors, whose length must be a power of two,
/// become inline code or calls of SLEEF. `isa` is "sse2", "avx2", "avx512f" or "advsimd".
///
/// Creates ops of the arith, func, math, scf and vector dialects and LLVM attributes. All of these
/// dialects must be loaded.
void lowerMathFunctions(ModuleOp module, StringRef isa);

/// Whether `lowerMathFunctions` knows this op or call, and so takes it on vectors too.
bool isMathFunction(Operation *op);

/// What to call in place of a function of the C library, for vectors of this length.
inline std::string vectorFormOf(StringRef name, int64_t lanes) {
  return (name + ".v" + Twine(lanes)).str();
}

} // namespace mlir::rf

#endif // REFLUENT_CODEGEN_CPU_MATHFUNCTIONS_H

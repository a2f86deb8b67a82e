// The hottest math functions as straight-line vector code, for targets with fused multiply-add.

#ifndef REFLUENT_CODEGEN_CPU_INLINEMATH_H
#define REFLUENT_CODEGEN_CPU_INLINEMATH_H

#include "mlir/IR/ImplicitLocOpBuilder.h"

/// Each takes a vector of f32 or f64. The code relies on IEEE rounding, so must not be
/// reassociated. The error bounds are measured: over every f32, and over dense samples of f64.
namespace mlir::rf {

/// Within 1.02 ULP in f32 and 1.05 ULP in f64.
Value expandExp(ImplicitLocOpBuilder &builder, Value x);

/// Within 1.22 ULP in f32 and 1.26 ULP in f64.
Value expandLog(ImplicitLocOpBuilder &builder, Value x);

/// Within 2.61 ULP in f32 and 2.65 ULP in f64. Exactly odd, and never beyond 1.
Value expandTanh(ImplicitLocOpBuilder &builder, Value x);

/// The largest magnitude for which `expandSin` and `expandCos` are right.
constexpr double inlineTrigLimit = 1 << 17;

/// For f32 only. Both are within 1.55 ULP, and never beyond 1.
Value expandSin(ImplicitLocOpBuilder &builder, Value x);
Value expandCos(ImplicitLocOpBuilder &builder, Value x);

} // namespace mlir::rf

#endif // REFLUENT_CODEGEN_CPU_INLINEMATH_H

// What the elementwise ops mean for one element, in `arith`, `math` and `complex`.

#ifndef REFLUENT_CONVERSION_SCALARS_H
#define REFLUENT_CONVERSION_SCALARS_H

#include "Dialect/RF.h"

namespace mlir::rf {

Value integerConstant(ImplicitLocOpBuilder &b, Type type, int64_t value);
Value zeroOf(ImplicitLocOpBuilder &b, Type type);

/// `element` is an integer, a float, or an array of a complex number's two parts.
Value scalarConstant(ImplicitLocOpBuilder &b, Type type, Attribute element);

/// The value that `kind` leaves its other operand unchanged by.
Value identityOf(ImplicitLocOpBuilder &b, BinaryKind kind, Type type, bool isUnsigned);

Value emitBinary(ImplicitLocOpBuilder &b, BinaryKind kind, Value lhs, Value rhs, bool isUnsigned);
/// Like `emitBinary`, but as the single op by which a reduction is recognised.
Value emitCombiner(ImplicitLocOpBuilder &b, BinaryKind kind, Value total, Value term,
                   bool isUnsigned);
Value emitCast(ImplicitLocOpBuilder &b, Value input, Type type, bool isUnsigned);

/// Applies an elementwise op, or `rf.overflows`, to one element of each operand.
Value emitScalar(ImplicitLocOpBuilder &b, Operation *op, ValueRange elements);

} // namespace mlir::rf

#endif // REFLUENT_CONVERSION_SCALARS_H

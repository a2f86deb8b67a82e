// Shorthand for writing the scalar programs that GPU threads run.

#ifndef REFLUENT_CODEGEN_GPU_BUILD_H
#define REFLUENT_CODEGEN_GPU_BUILD_H

#include "Support/Kernel.h"

namespace mlir::rf {

using Values = SmallVector<Value>;

/// An integer or an index whose operators emit ops. Division and order are unsigned, since these
/// are counts and positions.
class Int {
public:
  Int() = default;
  Int(ImplicitLocOpBuilder &b, Value value) : b(&b), value(value) {}
  Int(ImplicitLocOpBuilder &b, Type type, int64_t number);
  /// Converts to `type`, keeping the sign.
  Int(ImplicitLocOpBuilder &b, Type type, OpFoldResult number);

  operator Value() const { return value; }
  Value get() const { return value; }
  Int as(Type type) const { return {*b, type, OpFoldResult(value)}; }
  Int like(int64_t number) const { return {*b, value.getType(), number}; }

#define REFLUENT_INT_OPERATOR(name)                                                                \
  Int name(Int other) const;                                                                       \
  Int name(int64_t other) const { return name(like(other)); }
  REFLUENT_INT_OPERATOR(operator+)
  REFLUENT_INT_OPERATOR(operator-)
  REFLUENT_INT_OPERATOR(operator*)
  REFLUENT_INT_OPERATOR(operator/)
  REFLUENT_INT_OPERATOR(operator%)
  REFLUENT_INT_OPERATOR(operator&)
  REFLUENT_INT_OPERATOR(operator|)
  REFLUENT_INT_OPERATOR(operator^)
  REFLUENT_INT_OPERATOR(operator<)
  REFLUENT_INT_OPERATOR(equals)
  REFLUENT_INT_OPERATOR(differs)
  REFLUENT_INT_OPERATOR(atMost)
  REFLUENT_INT_OPERATOR(atLeast)
#undef REFLUENT_INT_OPERATOR

  Int operator!() const { return *this ^ -1; }
  Int ceilDivide(int64_t divisor) const { return (*this + (divisor - 1)) / divisor; }
  /// For a condition.
  Value pick(Value ifTrue, Value ifFalse) const;

private:
  ImplicitLocOpBuilder *b = nullptr;
  Value value;
};

inline Int indexOf(ImplicitLocOpBuilder &b, OpFoldResult number) {
  return {b, b.getIndexType(), number};
}
inline Int indexOf(ImplicitLocOpBuilder &b, int64_t number) {
  return {b, b.getIndexType(), number};
}

Int productOf(ImplicitLocOpBuilder &b, Type type, ArrayRef<OpFoldResult> factors);

/// The row-major position `flat` within `sizes`, as one index for each.
SmallVector<Int> unravel(Int flat, ArrayRef<Int> sizes);

void emitIf(ImplicitLocOpBuilder &b, Value condition, function_ref<void()> body);
Values emitChoice(ImplicitLocOpBuilder &b, Value condition, function_ref<Values()> ifTrue,
                  function_ref<Values()> ifFalse);

Values emitFor(ImplicitLocOpBuilder &b, Int begin, Int end, Int step, ValueRange initial,
               function_ref<Values(Int, ValueRange)> body);
void emitFor(ImplicitLocOpBuilder &b, Int begin, Int end, Int step, function_ref<void(Int)> body);

Values emitWhile(ImplicitLocOpBuilder &b, ValueRange initial,
                 function_ref<Value(ValueRange)> condition, function_ref<Values(ValueRange)> body);

/// A loop of lanes, one for each place within `sizes`, each of which `team` threads run.
void emitLanes(ImplicitLocOpBuilder &b, ArrayRef<OpFoldResult> sizes,
               function_ref<void(Values)> body, int64_t team = 1);

/// A dense buffer.
Value allocateBuffer(ImplicitLocOpBuilder &b, Type element, ArrayRef<OpFoldResult> sizes);

/// A scalar that is not complex as the low bits of a 64-bit integer, and back.
Value toWord(ImplicitLocOpBuilder &b, Value scalar);
Value fromWord(ImplicitLocOpBuilder &b, Value word, Type type);

/// The parts of a complex number, or any other scalar by itself.
Values partsOf(ImplicitLocOpBuilder &b, Value scalar);
/// Makes a scalar from its parts, which `part` gives by type and number.
Value fromParts(ImplicitLocOpBuilder &b, Type type, function_ref<Value(Type, int)> part);

} // namespace mlir::rf

#endif // REFLUENT_CODEGEN_GPU_BUILD_H

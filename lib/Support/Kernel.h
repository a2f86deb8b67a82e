// Reading and building strided views, and the `linalg.generic` kernels that work on them.

#ifndef REFLUENT_SUPPORT_KERNEL_H
#define REFLUENT_SUPPORT_KERNEL_H

#include "Support/Upstream.h"

namespace mlir::rf {

/// Index arithmetic that stays static where it can.
OpFoldResult addIndices(ImplicitLocOpBuilder &b, OpFoldResult lhs, OpFoldResult rhs);
OpFoldResult multiplyIndices(ImplicitLocOpBuilder &b, OpFoldResult lhs, OpFoldResult rhs);
/// Unlike `getAsOpFoldResult`, this leaves poison as a value, so every attribute is an integer.
OpFoldResult asAttributeIfConstant(OpFoldResult index);

Value indexValue(ImplicitLocOpBuilder &b, OpFoldResult index);

/// Where the elements of a memref lie. The offset counts from the aligned pointer of `base`.
struct Strided {
  Value base;
  OpFoldResult offset;
  SmallVector<OpFoldResult> sizes, strides;

  /// Looks through `memref.reinterpret_cast`. Emits ops only for what neither it, an allocation's
  /// operands nor the type can tell. Constants come back as attributes.
  static Strided of(ImplicitLocOpBuilder &b, Value memref);

  /// Row-major, with no gaps.
  static Strided dense(ImplicitLocOpBuilder &b, Value base, OpFoldResult offset,
                       ArrayRef<OpFoldResult> sizes);

  Value materialize(ImplicitLocOpBuilder &b) const;

  bool operator==(const Strided &) const = default;
};

/// A kernel's operand. Each result of the map is a loop dimension or 0.
struct Access {
  Value memref;
  AffineMap map;
};

/// Inputs, then outputs.
SmallVector<Access> accessesOf(linalg::GenericOp kernel);

/// The memrefs that the body loads from by itself.
SmallVector<Value> gatheredBy(linalg::GenericOp kernel);

SmallVector<OpFoldResult> extentsOf(ImplicitLocOpBuilder &b, linalg::GenericOp kernel);

/// The op that folds a value into this output, or null if the output is not reduced.
Operation *combinerOf(linalg::GenericOp kernel, unsigned output);

bool dividesIntegers(Operation *op);

/// The work of one op of a kernel's body, in scalar additions.
int64_t costOf(Operation *op);

/// Whether `op` is a math function that takes many instructions, as `exp` does.
bool isTranscendental(Operation *op);

/// The work of one iteration, in scalar additions.
int64_t costOfBody(linalg::GenericOp kernel);

/// An input, not to be read, that gives their extents to the loops that no operand spans.
std::optional<Access> spanMissingLoops(ImplicitLocOpBuilder &b, ArrayRef<OpFoldResult> extents,
                                       ArrayRef<Access> operands);

/// `body` gets one element for each input and output, and returns one for each output. If no
/// operand spans some loop, an unused input is added that does, and `body` does not see it.
linalg::GenericOp
buildKernel(ImplicitLocOpBuilder &b, ArrayRef<OpFoldResult> extents,
            ArrayRef<utils::IteratorType> iterators, ArrayRef<Access> inputs,
            ArrayRef<Access> outputs,
            function_ref<SmallVector<Value>(ImplicitLocOpBuilder &, ValueRange)> body);

} // namespace mlir::rf

#endif // REFLUENT_SUPPORT_KERNEL_H

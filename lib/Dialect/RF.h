// The `rf` dialect. Its ops are described in dialects/rf.

#ifndef REFLUENT_DIALECT_RF_H
#define REFLUENT_DIALECT_RF_H

#include "Support/Upstream.h"

namespace mlir::rf {

/// Whether the type is one that NumPy has a dtype for.
bool isScalar(Type type);

/// Empty for a scalar.
ArrayRef<int64_t> shapeOf(Type type);

/// The size in memory of a scalar, or of one element of an array.
int64_t byteWidth(Type type);

/// Marks an op whose result shows the elements of its first operand.
template <typename Op>
class View : public OpTrait::TraitBase<Op, View> {};

} // namespace mlir::rf

#include "RFDialect.h.inc"
#include "RFEnums.h.inc"
#define GET_TYPEDEF_CLASSES
#include "RFTypes.h.inc"
#define GET_OP_CLASSES
#include "RFOps.h.inc"

#endif // REFLUENT_DIALECT_RF_H

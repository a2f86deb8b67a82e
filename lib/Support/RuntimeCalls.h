// Calls of the runtime, as they appear between `rf` and the LLVM dialect: a `func.call` of a
// declaration named `rt.SERVICE` or `routine.NAME`, numbered if it has several signatures.

#ifndef REFLUENT_SUPPORT_RUNTIMECALLS_H
#define REFLUENT_SUPPORT_RUNTIMECALLS_H

#include "Runtime/Services.h"
#include "Support/Upstream.h"

namespace mlir::rf {

using refluent::Service;

/// Calls the declaration named `stem`, which is added if need be.
func::CallOp callDeclared(ImplicitLocOpBuilder &b, const Twine &stem, ValueRange operands,
                          TypeRange results);

/// The part of the callee's name between `prefix` and the number. Empty if `op` is no such call.
StringRef calleeAfter(Operation *op, StringRef prefix);

func::CallOp callService(ImplicitLocOpBuilder &b, Service service, ValueRange operands = {},
                         TypeRange results = {});

/// The outputs are buffers for the routine to fill.
void callRoutine(ImplicitLocOpBuilder &b, StringRef name, ValueRange inputs, ValueRange outputs);

/// Calls a pure function of the C library.
Value callLibrary(ImplicitLocOpBuilder &b, StringRef name, ValueRange operands, Type result);

std::optional<Service> serviceOf(Operation *op);

inline bool isCallOf(Operation *op, Service service) { return serviceOf(op) == service; }

/// Whether `op` makes a tape or finds a row. Like an allocation, neither touches any array's
/// elements, and any thread may do it.
inline bool isTapeCall(Operation *op) {
  return isCallOf(op, Service::Tape) || isCallOf(op, Service::Slot);
}

/// Empty unless `op` calls a routine.
StringRef routineOf(Operation *op);

/// The buffers that a call of a routine fills.
ValueRange routineOutputs(Operation *op);

} // namespace mlir::rf

#endif // REFLUENT_SUPPORT_RUNTIMECALLS_H

// Calls between compiled functions, which carry recursion.
//
// The callee is a private function. Its array parameters may all overlap, and it may read and write
// any of them. Its array results may be views of them or new storage. It may call the host or fail.

#ifndef REFLUENT_SUPPORT_COMPILEDCALLS_H
#define REFLUENT_SUPPORT_COMPILEDCALLS_H

#include "Support/RuntimeCalls.h"

namespace mlir::rf {

/// The function that `op` calls, or null unless that is one with a body.
inline func::FuncOp compiledCallee(Operation *op) {
  auto call = dyn_cast<func::CallOp>(op);
  if (!call || serviceOf(op) || !routineOf(op).empty())
    return nullptr;
  auto callee = SymbolTable::lookupNearestSymbolFrom<func::FuncOp>(op, call.getCalleeAttr());
  return callee && !callee.isExternal() ? callee : nullptr;
}

} // namespace mlir::rf

#endif // REFLUENT_SUPPORT_COMPILEDCALLS_H

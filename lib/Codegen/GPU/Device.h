// How work for a GPU appears between the linalg stage and the `gpu` dialect.
//
// Every memref is device memory. The host program keeps control flow, sizes and views. A kernel is
// an `scf.execute_region` that ends in at most one op which the whole grid shares: a loop of lanes,
// a `linalg.generic` or a product. Every thread runs what comes before that. A kernel with no such
// op is run by one *team*: a single thread, or a block whose threads follow the same path and
// share out each `linalg.generic`. Each lane is run by a team too.

#ifndef REFLUENT_CODEGEN_GPU_DEVICE_H
#define REFLUENT_CODEGEN_GPU_DEVICE_H

#include "Support/Lanes.h"

namespace mlir::rf {

/// On a kernel or a loop of lanes: the threads in a team.
constexpr StringLiteral teamName = "rf.team";
/// On a kernel whose last op the whole grid shares.
constexpr StringLiteral gridName = "rf.grid";
/// On a reduction whose terms are dealt into this many parts. If there are several, part `s`
/// overwrites the `s`th of the dense arrays that follow one another from the output on.
constexpr StringLiteral splitsName = "rf.splits";
/// On the module: the names of its kernels, whose positions the launches give.
constexpr StringLiteral kernelsName = "rf.kernels";
/// On a launch: its kernel's position, and its `refluent::gpu::LaunchFlag`s.
constexpr StringLiteral kernelNumberName = "rf.kernel", launchFlagsName = "rf.flags";

constexpr int64_t warpThreads = 32;
constexpr int64_t gridThreads = 256;
/// What a team of several threads may keep in shared memory, and one thread in its own.
constexpr int64_t sharedBytes = 32 << 10, privateBytes = 8 << 10;

/// The calls named `device.NAME`.
namespace device {
/// (array) -> scalars: copies from the array's first element on, `slotBytes` for each.
constexpr StringLiteral read = "read";
/// (constant on the host, array)
constexpr StringLiteral write = "write";
/// (): ends the call if a kernel has failed.
constexpr StringLiteral wait = "wait";
/// (address) -> array
constexpr StringLiteral array = "array";
/// (whether to add to c, a, b, c) -> whether cuBLAS took the product.
constexpr StringLiteral product = "product";

constexpr int64_t slotBytes = 16;
} // namespace device

inline func::CallOp callDevice(ImplicitLocOpBuilder &b, StringRef name, ValueRange operands = {},
                               TypeRange results = {}) {
  return callDeclared(b, "device." + name, operands, results);
}

/// Empty unless `op` is one of those calls.
inline StringRef deviceCallOf(Operation *op) { return calleeAfter(op, "device."); }

/// Whether `op` calls a function of the C library, which has no effect.
inline bool callsLibrary(Operation *op) {
  auto call = dyn_cast<func::CallOp>(op);
  return call && !serviceOf(op) && routineOf(op).empty() && deviceCallOf(op).empty() &&
         !compiledCallee(op);
}

} // namespace mlir::rf

#endif // REFLUENT_CODEGEN_GPU_DEVICE_H

// Rewrites a loop of lanes, still as scalar code, into the few forms that can be masked.

#ifndef REFLUENT_CODEGEN_CPU_LANES_PREPARE_H
#define REFLUENT_CODEGEN_CPU_LANES_PREPARE_H

#include "Support/Upstream.h"

namespace mlir::rf {

/// Afterwards there are no kernels, every load and store has one linear index into `storageOf` it,
/// and the bounds of every `scf.for` are the same in all lanes. Fails, with the loop partly
/// rewritten, if a kernel is better left to use the vectors by itself.
LogicalResult prepareLanes(scf::ForOp lanes);

/// These take a load or a store of a prepared loop.
Value storageOf(Operation *access);
Value linearIndexOf(Operation *access);

/// Makes poison of what a branch passes to the loop's condition in vain: the next state if it leads
/// out of the loop, and the results if it does not. Lanes that part ways then need no blend.
void forgetUnneededValues(scf::WhileOp loop);

} // namespace mlir::rf

#endif // REFLUENT_CODEGEN_CPU_LANES_PREPARE_H

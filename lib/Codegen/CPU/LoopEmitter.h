// Emits the loops and accumulators that a plan describes.

#ifndef REFLUENT_CODEGEN_CPU_LOOPEMITTER_H
#define REFLUENT_CODEGEN_CPU_LOOPEMITTER_H

#include "Codegen/CPU/VectorPlan.h"

namespace mlir::rf {

/// Every extent must be positive. `symbols` receives the vector forms of library calls.
void emitLoops(ImplicitLocOpBuilder &b, const KernelLayout &layout, const LoopNest &nest,
               const VectorPlan &plan, SymbolTable &symbols);

} // namespace mlir::rf

#endif // REFLUENT_CODEGEN_CPU_LOOPEMITTER_H

#ifndef REFLUENT_CODEGEN_CPU_JIT_WIDEMASKS_H
#define REFLUENT_CODEGEN_CPU_JIT_WIDEMASKS_H

#include "llvm/IR/Function.h"

namespace refluent {

/// Makes each vector of `i1` that a phi carries, and the logic around it, fill a whole register.
/// Without mask registers, LLVM would pack it at the end of a block and unpack it for each use.
/// This must come last, since InstCombine undoes it.
void widenMasks(llvm::Function &function, unsigned registerBits);

} // namespace refluent

#endif // REFLUENT_CODEGEN_CPU_JIT_WIDEMASKS_H

// The host's CPU, as LLVM describes it.

#ifndef REFLUENT_CODEGEN_CPU_JIT_HOST_H
#define REFLUENT_CODEGEN_CPU_JIT_HOST_H

#include "llvm/ExecutionEngine/Orc/JITTargetMachineBuilder.h"

#include <stdexcept>

namespace refluent {

llvm::orc::JITTargetMachineBuilder hostMachineBuilder();

/// This thread's, since a target machine cannot be shared.
llvm::TargetMachine &hostMachine();

template <typename T>
T valueOrThrow(llvm::Expected<T> expected) {
  if (!expected)
    throw std::runtime_error(llvm::toString(expected.takeError()));
  return std::move(*expected);
}

} // namespace refluent

#endif // REFLUENT_CODEGEN_CPU_JIT_HOST_H

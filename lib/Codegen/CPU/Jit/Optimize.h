#ifndef REFLUENT_CODEGEN_CPU_JIT_OPTIMIZE_H
#define REFLUENT_CODEGEN_CPU_JIT_OPTIMIZE_H

namespace llvm {
class Module;
class TargetMachine;
} // namespace llvm

namespace refluent {

/// Runs a short pipeline. Kernels arrive vectorised, so what is left is to tidy scalar loops, and
/// LLVM's standard pipelines would make the first call several times slower.
void optimize(llvm::Module &module, llvm::TargetMachine &machine);

} // namespace refluent

#endif // REFLUENT_CODEGEN_CPU_JIT_OPTIMIZE_H

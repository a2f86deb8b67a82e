#include "Support/DeadCode.h"
#include "Support/Passes.h"
#include "Transforms/Fusion/Kernels.h"

namespace mlir::rf {
#define GEN_PASS_DEF_FUSEKERNELS
#include "Passes.h.inc"
} // namespace mlir::rf

using namespace mlir;
using namespace mlir::rf;

namespace {

struct FuseKernelsPass : rf::impl::FuseKernelsBase<FuseKernelsPass> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    Kernels kernels(function);
    for (EditableKernel &kernel : llvm::reverse(kernels.all))
      kernels.simplify(kernel);
    inlineProducers(kernels);
    mergeNeighbours(kernels);
    kernels.finish();
    if (shareResults(function)) {
      Kernels shared(function);
      for (EditableKernel &kernel : llvm::reverse(shared.all))
        shared.simplify(kernel);
      shared.finish();
    }
    function.walk([](memref::StoreOp store) {
      if (isNeverRead(store.getMemRef()))
        store.erase();
    });
    eraseUnusedOps(function);
  }
};

} // namespace

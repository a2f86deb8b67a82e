#include "Codegen/CPU/VectorPlan.h"
#include "Support/Passes.h"

namespace mlir::rf {
#define GEN_PASS_DEF_ISOLATEKERNELS
#include "Passes.h.inc"
} // namespace mlir::rf

using namespace mlir;
using namespace mlir::rf;

namespace {

bool becomesLoop(linalg::GenericOp kernel) {
  int64_t iterations = 1;
  for (int64_t extent : kernel.getStaticLoopRanges())
    if (ShapedType::isDynamic(extent) || (iterations *= extent) > maximumUnrolledIterations)
      return true;
  return false;
}

struct IsolateKernelsPass : rf::impl::IsolateKernelsBase<IsolateKernelsPass> {
  using IsolateKernelsBase::IsolateKernelsBase;

  void runOnOperation() override {
    SmallVector<linalg::GenericOp> kernels;
    getOperation().walk([&](linalg::GenericOp kernel) {
      if (becomesLoop(kernel) && !kernel->getParentOfType<scf::ParallelOp>())
        kernels.push_back(kernel);
    });
    if (static_cast<int64_t>(kernels.size()) <= maximumInline)
      return;
    for (linalg::GenericOp kernel : kernels) {
      ImplicitLocOpBuilder b(kernel.getLoc(), kernel);
      Value zero = b.create<arith::ConstantIndexOp>(0), one = b.create<arith::ConstantIndexOp>(1);
      auto task = b.create<scf::ParallelOp>(ValueRange(zero), ValueRange(one), ValueRange(one));
      kernel->moveBefore(task.getBody()->getTerminator());
    }
  }
};

} // namespace

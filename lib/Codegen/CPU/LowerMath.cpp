#include "Codegen/CPU/MathFunctions.h"
#include "Support/Passes.h"

namespace mlir::rf {
#define GEN_PASS_DEF_LOWERMATH
#include "Passes.h.inc"
} // namespace mlir::rf

using namespace mlir;
using namespace mlir::rf;

namespace {

constexpr StringLiteral instructionSets[] = {"sse2", "avx2", "avx512f", "advsimd"};

struct LowerMathPass : rf::impl::LowerMathBase<LowerMathPass> {
  using LowerMathBase::LowerMathBase;

  void getDependentDialects(DialectRegistry &registry) const override {
    LowerMathBase::getDependentDialects(registry);
    registry.insert<func::FuncDialect, scf::SCFDialect>();
  }

  void runOnOperation() override {
    StringRef name = isa.getValue();
    if (!llvm::is_contained(instructionSets, name)) {
      emitError(getOperation().getLoc()) << "unknown isa '" << name << "'; expected one of "
                                         << llvm::join(ArrayRef(instructionSets), ", ");
      return signalPassFailure();
    }
    lowerMathFunctions(getOperation(), name);
  }
};

} // namespace

#include "Support/Registration.h"

#include "Support/Passes.h"

#include "mlir-c/RegisterEverything.h"
#include "mlir/CAPI/IR.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"

using namespace mlir;

static std::vector<std::string> ownPassNames;

namespace mlir::rf {

static void registerOwnPass(const PassAllocatorFunction &create) {
  ownPassNames.push_back(create()->getArgument().str());
  registerPass(create);
}

// MLIR's registry cannot be listed, so the generated code is made to note each name.
#define registerPass rf::registerOwnPass
#define GEN_PASS_REGISTRATION
#include "Passes.h.inc"
#undef registerPass

} // namespace mlir::rf

namespace {

class ExternalPass : public PassWrapper<ExternalPass, OperationPass<ModuleOp>> {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ExternalPass)

  ExternalPass(std::string name, std::string summary, std::function<bool(MlirOperation)> body)
      : name(std::move(name)), summary(std::move(summary)), body(std::move(body)) {}

  StringRef getName() const override { return name; }
  StringRef getArgument() const override { return name; }
  StringRef getDescription() const override { return summary; }

  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<rf::RFDialect, arith::ArithDialect, complex::ComplexDialect, func::FuncDialect,
                    math::MathDialect, scf::SCFDialect, ub::UBDialect>();
  }

  void runOnOperation() override {
    if (!body(wrap(getOperation().getOperation())))
      signalPassFailure();
  }

private:
  std::string name, summary;
  std::function<bool(MlirOperation)> body;
};

} // namespace

void refluent::loadDialect(MlirContext context) { unwrap(context)->loadDialect<rf::RFDialect>(); }

void refluent::registerPasses() { rf::registerRefluentPasses(); }

bool refluent::registerExternalPass(const std::string &name, const std::string &summary,
                                    std::function<bool(MlirOperation)> run) {
  if (name.empty() || PassInfo::lookup(name) || PassPipelineInfo::lookup(name))
    return false;
  rf::registerOwnPass([=] { return std::make_unique<ExternalPass>(name, summary, run); });
  return true;
}

const std::vector<std::string> &refluent::passNames() { return ownPassNames; }

int refluent::optMain(std::vector<std::string> arguments) {
  DialectRegistry registry;
  mlirRegisterAllDialects(wrap(&registry));
  registry.insert<rf::RFDialect>();
  arguments.insert(arguments.begin(), "refluent-opt");
  auto argv = llvm::map_to_vector(arguments, [](std::string &text) { return text.data(); });
  LogicalResult result = MlirOptMain(argv.size(), argv.data(), "Refluent's passes\n", registry);
  llvm::outs().flush();
  return asMainReturnCode(result);
}

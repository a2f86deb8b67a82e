#include "Support/RuntimeCalls.h"

using namespace mlir;
using namespace mlir::rf;

static constexpr StringLiteral serviceNames[] = {"exit",       "host",     "poll",     "mark",
                                                 "sweep",      "list_new", "list_set", "list_get",
                                                 "list_clear", "tape",     "slot"};

func::CallOp rf::callDeclared(ImplicitLocOpBuilder &b, const Twine &stem, ValueRange operands,
                              TypeRange results) {
  FunctionType type = b.getFunctionType(operands.getTypes(), results);
  auto module = b.getInsertionBlock()->getParentOp()->getParentOfType<ModuleOp>();
  std::string name = stem.str();
  llvm::StringMap<func::FuncOp> declared;
  for (auto function : module.getOps<func::FuncOp>())
    if (function.getName().starts_with(name))
      declared[function.getName()] = function;
  for (int number = 1; declared.count(name) && declared[name].getFunctionType() != type; ++number)
    name = (stem + "." + Twine(number)).str();
  if (!declared.count(name))
    OpBuilder::atBlockEnd(module.getBody())
        .create<func::FuncOp>(b.getUnknownLoc(), name, type)
        .setPrivate();
  return b.create<func::CallOp>(name, results, operands);
}

StringRef rf::calleeAfter(Operation *op, StringRef prefix) {
  auto call = dyn_cast<func::CallOp>(op);
  StringRef name = call ? call.getCallee() : "";
  return name.consume_front(prefix) ? name.split('.').first : "";
}

func::CallOp rf::callService(ImplicitLocOpBuilder &b, Service service, ValueRange operands,
                             TypeRange results) {
  return callDeclared(b, "rt." + serviceNames[static_cast<int>(service)], operands, results);
}

void rf::callRoutine(ImplicitLocOpBuilder &b, StringRef name, ValueRange inputs,
                     ValueRange outputs) {
  SmallVector<Value> operands(inputs);
  llvm::append_range(operands, outputs);
  callDeclared(b, "routine." + name, operands, {})
      ->setAttr("rf.outputs", b.getI64IntegerAttr(outputs.size()));
}

Value rf::callLibrary(ImplicitLocOpBuilder &b, StringRef name, ValueRange operands, Type result) {
  return callDeclared(b, name, operands, result).getResult(0);
}

std::optional<Service> rf::serviceOf(Operation *op) {
  StringRef name = calleeAfter(op, "rt.");
  const auto *found = name.empty() ? std::end(serviceNames) : llvm::find(serviceNames, name);
  if (found == std::end(serviceNames))
    return std::nullopt;
  return static_cast<Service>(found - serviceNames);
}

StringRef rf::routineOf(Operation *op) { return calleeAfter(op, "routine."); }

ValueRange rf::routineOutputs(Operation *op) {
  auto count = op->getAttrOfType<IntegerAttr>("rf.outputs");
  return op->getOperands().take_back(count ? count.getInt() : 0);
}

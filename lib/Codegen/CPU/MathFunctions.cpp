#include "Codegen/CPU/MathFunctions.h"

#include "Codegen/CPU/InlineMath.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMAttrs.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::rf {

namespace {
/// Builds a mask of the lanes for which SLEEF cannot be trusted.
using Hazard = Value (*)(ImplicitLocOpBuilder &builder, ValueRange operands);

struct Function {
  /// Empty for a function that arrives as a call.
  StringRef op;
  /// The C library's name for the f64 form, which is SLEEF's too.
  StringRef name;
  /// SLEEF's tag for its error bound, in tenths of an ULP. Exact functions have none.
  StringRef accuracy = "u10";
  Hazard hazard = nullptr;
};
} // namespace

static bool isSingle(Value value) { return getElementTypeOrSelf(value).isF32(); }

/// The lanes whose magnitude is above the limit for their type.
static Value exceeds(ImplicitLocOpBuilder &builder, Value x, double limit32, double limit64) {
  Attribute element =
      builder.getFloatAttr(getElementTypeOrSelf(x), isSingle(x) ? limit32 : limit64);
  Value limit = builder.create<arith::ConstantOp>(
      DenseElementsAttr::get(cast<VectorType>(x.getType()), element));
  return builder.create<arith::CmpFOp>(arith::CmpFPredicate::OGT, builder.create<math::AbsFOp>(x),
                                       limit);
}

// Some SLEEF functions overflow in an intermediate value although the result is finite.

static Value exponentialOverflows(ImplicitLocOpBuilder &builder, ValueRange operands) {
  return exceeds(builder, operands[0], 88, 709);
}

static Value squareOverflows(ImplicitLocOpBuilder &builder, ValueRange operands) {
  return exceeds(builder, operands[0], 1e19, 1e154);
}

static Value nearsOverflow(ImplicitLocOpBuilder &builder, ValueRange operands) {
  return exceeds(builder, operands[0], 1e37, 1e300);
}

static Value quotientOverflows(ImplicitLocOpBuilder &builder, ValueRange operands) {
  Value quotient = builder.create<arith::DivFOp>(operands[0], operands[1]);
  return nearsOverflow(builder, quotient);
}

/// Below zero, SLEEF's gamma functions also lose digits, and the sign of a result that underflows.
static Value orNegative(ImplicitLocOpBuilder &builder, Value mask, Value x) {
  Value zero = builder.create<arith::ConstantOp>(builder.getZeroAttr(x.getType()));
  return builder.create<arith::OrIOp>(
      mask, builder.create<arith::CmpFOp>(arith::CmpFPredicate::OLT, x, zero));
}

static Value gammaFails(ImplicitLocOpBuilder &builder, ValueRange operands) {
  return orNegative(builder, exceeds(builder, operands[0], 34, 170), operands[0]);
}

static Value logGammaFails(ImplicitLocOpBuilder &builder, ValueRange operands) {
  return orNegative(builder, exceeds(builder, operands[0], 1e36, 1e300), operands[0]);
}

static constexpr Function functions[] = {
    {"math.exp", "exp"},
    {"math.exp2", "exp2"},
    {"math.expm1", "expm1"},
    {"math.log", "log"},
    {"math.log2", "log2"},
    {"math.log10", "log10"},
    {"math.log1p", "log1p", "u10", nearsOverflow},
    {"math.sin", "sin"},
    {"math.cos", "cos"},
    {"math.tan", "tan"},
    {"math.asin", "asin"},
    {"math.acos", "acos"},
    {"math.atan", "atan"},
    {"math.atan2", "atan2"},
    {"math.sinh", "sinh", "u10", exponentialOverflows},
    {"math.cosh", "cosh", "u10", exponentialOverflows},
    {"math.tanh", "tanh"},
    {"math.asinh", "asinh", "u10", squareOverflows},
    {"math.acosh", "acosh", "u10", squareOverflows},
    {"math.atanh", "atanh"},
    {"math.cbrt", "cbrt"},
    {"math.erf", "erf"},
    {"math.powf", "pow"},
    {"arith.remf", "fmod", "", quotientOverflows},
    {"", "hypot", "u05"},
    {"", "nextafter", ""},
    {"", "erfc", "u15"},
    {"", "lgamma", "u10", logGammaFails},
    {"", "tgamma", "u10", gammaFails},
};

static std::string libraryName(const Function &function, Value operand) {
  return (function.name + (isSingle(operand) ? "f" : "")).str();
}

/// Null if `op` is not one that this file lowers.
static const Function *findFunction(Operation *op) {
  if (op->getNumResults() != 1 ||
      !isa<Float32Type, Float64Type>(getElementTypeOrSelf(op->getResult(0))))
    return nullptr;
  Value result = op->getResult(0);
  auto vector = dyn_cast<VectorType>(result.getType());
  if (vector ? vector.getRank() != 1 : !isa<FloatType>(result.getType()))
    return nullptr;
  auto call = dyn_cast<func::CallOp>(op);
  const Function *found = llvm::find_if(functions, [&](const Function &function) {
    if (!call)
      return function.op == op->getName().getStringRef();
    return function.op.empty() &&
           call.getCallee().rsplit(".v").first == libraryName(function, result);
  });
  return found == std::end(functions) ? nullptr : found;
}

bool isMathFunction(Operation *op) { return findFunction(op); }

namespace {
class Lowering {
public:
  Lowering(ModuleOp module, StringRef isa)
      : builder(module.getLoc(), module.getContext()), symbols(module), isa(isa) {}

  void replace(Operation *op, const Function &function) {
    builder.setLoc(op->getLoc());
    builder.setInsertionPoint(op);
    bool isVector = llvm::isa<VectorType>(op->getResult(0).getType());
    Value result = isVector ? lowerVector(function, op->getOperands())
                            : callLibrary(function, op->getOperands());
    op->getResult(0).replaceAllUsesWith(result);
    op->erase();
  }

private:
  Value lowerVector(const Function &function, ValueRange operands) {
    if (Value result = expandInline(function, operands[0]))
      return result;
    Value result = callSleef(function, operands);
    if (!function.hazard)
      return result;
    return patch(result, function.hazard(builder, operands),
                 [&] { return callLibraryPerLane(function, operands); });
  }

  /// Null if the function has no inline form here.
  Value expandInline(const Function &function, Value x) {
    if (isa == "sse2")
      return nullptr;
    StringRef name = function.name;
    if (name == "exp")
      return expandExp(builder, x);
    if (name == "log")
      return expandLog(builder, x);
    if (name == "tanh")
      return expandTanh(builder, x);
    if (!isSingle(x) || (name != "sin" && name != "cos"))
      return nullptr;
    Value result = name == "sin" ? expandSin(builder, x) : expandCos(builder, x);
    return patch(result, exceeds(builder, x, inlineTrigLimit, inlineTrigLimit),
                 [&] { return callSleef(function, x); });
  }

  /// Takes the lanes in `mask` from `slow`, which runs only if there are any. The others keep their
  /// values, so that no result depends on its neighbours.
  Value patch(Value fast, Value mask, function_ref<Value()> slow) {
    Value any = builder.create<vector::ReductionOp>(vector::CombiningKind::OR, mask);
    auto branch = builder.create<scf::IfOp>(fast.getType(), any, /*withElseRegion=*/true);
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointToStart(branch.thenBlock());
    Value patched = builder.create<arith::SelectOp>(mask, slow(), fast);
    builder.create<scf::YieldOp>(patched);
    builder.setInsertionPointToStart(branch.elseBlock());
    builder.create<scf::YieldOp>(fast);
    return branch.getResult(0);
  }

  Value callLibrary(const Function &function, ValueRange operands) {
    return call(libraryName(function, operands[0]), operands);
  }

  Value callLibraryPerLane(const Function &function, ValueRange operands) {
    auto index = [&](int64_t value) -> Value {
      return builder.create<arith::ConstantIndexOp>(value);
    };
    Value zero = index(0), one = index(1), lanes = index(laneCount(operands[0]));
    auto loop = builder.create<scf::ForOp>(zero, lanes, one, operands.take_front());
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointToStart(loop.getBody());
    Value lane = loop.getInductionVar();
    SmallVector<Value> scalars;
    for (Value operand : operands)
      scalars.push_back(builder.create<vector::ExtractElementOp>(operand, lane));
    Value updated = builder.create<vector::InsertElementOp>(callLibrary(function, scalars),
                                                            loop.getRegionIterArg(0), lane);
    builder.create<scf::YieldOp>(updated);
    return loop.getResult(0);
  }

  Value callSleef(const Function &function, ValueRange operands) {
    int64_t lanes = laneCount(operands[0]), width = isSingle(operands[0]) ? 32 : 64;
    int64_t widest = isa == "avx512f" ? 512 : isa == "avx2" ? 256 : 128;
    int64_t bits = std::clamp<int64_t>(lanes * width, 128, widest), native = bits / width;
    if (lanes < native)
      return slice(callSleefOnSlice(function, operands, 0, native), 0, lanes);
    if (lanes > native) {
      Value low = callSleefOnSlice(function, operands, 0, lanes / 2);
      Value high = callSleefOnSlice(function, operands, lanes / 2, lanes / 2);
      return builder.create<vector::ShuffleOp>(low, high, llvm::to_vector(llvm::seq(lanes)));
    }
    StringRef variant = bits == widest ? isa : bits == 256 ? "avx2" : "avx2128";
    return call(("Sleef_" + function.name + (width == 32 ? "f" : "d") + Twine(lanes) + "_" +
                 function.accuracy + variant)
                    .str(),
                operands);
  }

  Value callSleefOnSlice(const Function &function, ValueRange operands, int64_t first,
                         int64_t count) {
    return callSleef(
        function, llvm::map_to_vector(operands, [&](Value x) { return slice(x, first, count); }));
  }

  /// Wraps around, since padding with arbitrary values could send SLEEF down a slow path.
  Value slice(Value x, int64_t first, int64_t count) {
    SmallVector<int64_t> mask;
    for (int64_t lane = first; lane < first + count; ++lane)
      mask.push_back(lane % laneCount(x));
    return builder.create<vector::ShuffleOp>(x, x, mask);
  }

  static int64_t laneCount(Value x) { return cast<VectorType>(x.getType()).getNumElements(); }

  Value call(StringRef name, ValueRange operands) {
    auto callee = symbols.lookup<func::FuncOp>(name);
    if (!callee) {
      FunctionType type = builder.getFunctionType(operands.getTypes(), operands[0].getType());
      callee = func::FuncOp::create(builder.getUnknownLoc(), name, type);
      callee.setPrivate();
      symbols.insert(callee);
    }
    // Compiled code never reads `errno`, so LLVM may delete, merge and hoist these calls. It may
    // not rewrite them: pow(10, x) as exp10(x), say, differs in the last bit.
    auto none = LLVM::ModRefInfo::NoModRef;
    callee->setAttr("memory", builder.getAttr<LLVM::MemoryEffectsAttr>(none, none, none));
    callee->setAttr("passthrough",
                    builder.getStrArrayAttr({"nounwind", "willreturn", "nobuiltin"}));
    return builder.create<func::CallOp>(callee, operands).getResult(0);
  }

  ImplicitLocOpBuilder builder;
  SymbolTable symbols;
  StringRef isa;
};
} // namespace

void lowerMathFunctions(ModuleOp module, StringRef isa) {
  SmallVector<std::pair<Operation *, const Function *>> work;
  DenseSet<StringAttr> placeholders;
  module.walk([&](Operation *op) {
    const Function *function = findFunction(op);
    if (!function)
      return;
    work.emplace_back(op, function);
    if (auto call = dyn_cast<func::CallOp>(op); call && call.getCallee().contains('.'))
      placeholders.insert(call.getCalleeAttr().getAttr());
  });

  Lowering lowering(module, isa);
  for (auto [op, function] : work)
    lowering.replace(op, *function);
  for (auto declaration : llvm::make_early_inc_range(module.getOps<func::FuncOp>()))
    if (placeholders.contains(declaration.getSymNameAttr()))
      declaration.erase();
}

} // namespace mlir::rf

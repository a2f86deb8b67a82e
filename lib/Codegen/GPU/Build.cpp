#include "Codegen/GPU/Build.h"

#include "Codegen/GPU/Device.h"

using namespace mlir;
using namespace mlir::rf;

Int::Int(ImplicitLocOpBuilder &b, Type type, int64_t number)
    : b(&b), value(b.create<arith::ConstantOp>(b.getIntegerAttr(type, number))) {}

Int::Int(ImplicitLocOpBuilder &b, Type type, OpFoldResult number) : b(&b) {
  if (std::optional<int64_t> known = getConstantIntValue(number))
    value = Int(b, type, *known);
  else
    value = getValueOrCreateCastToIndexLike(b, b.getLoc(), type, cast<Value>(number));
}

#define ARITHMETIC(name, Op)                                                                       \
  Int Int::name(Int other) const { return {*b, b->createOrFold<arith::Op>(value, other.value)}; }
ARITHMETIC(operator+, AddIOp)
ARITHMETIC(operator-, SubIOp)
ARITHMETIC(operator*, MulIOp)
ARITHMETIC(operator/, DivUIOp)
ARITHMETIC(operator%, RemUIOp)
ARITHMETIC(operator&, AndIOp)
ARITHMETIC(operator|, OrIOp)
ARITHMETIC(operator^, XOrIOp)
ARITHMETIC(atMost, MinUIOp)
ARITHMETIC(atLeast, MaxUIOp)
#undef ARITHMETIC

#define COMPARISON(name, test)                                                                     \
  Int Int::name(Int other) const {                                                                 \
    return {*b, b->createOrFold<arith::CmpIOp>(arith::CmpIPredicate::test, value, other.value)};   \
  }
COMPARISON(operator<, ult)
COMPARISON(equals, eq)
COMPARISON(differs, ne)
#undef COMPARISON

Value Int::pick(Value ifTrue, Value ifFalse) const {
  return b->createOrFold<arith::SelectOp>(value, ifTrue, ifFalse);
}

Int rf::productOf(ImplicitLocOpBuilder &b, Type type, ArrayRef<OpFoldResult> factors) {
  Int product(b, type, 1);
  for (OpFoldResult factor : factors)
    product = product * Int(b, type, factor);
  return product;
}

SmallVector<Int> rf::unravel(Int flat, ArrayRef<Int> sizes) {
  SmallVector<Int> indices(sizes.size());
  for (int64_t axis = std::ssize(sizes) - 1; axis > 0; --axis) {
    // There is no position within a size of 0, but a constant divisor must still be valid.
    Int size = isConstantIntValue(sizes[axis].get(), 0) ? flat.like(1) : sizes[axis];
    indices[axis] = flat % size;
    flat = flat / size;
  }
  if (!indices.empty())
    indices.front() = flat;
  return indices;
}

void rf::emitIf(ImplicitLocOpBuilder &b, Value condition, function_ref<void()> body) {
  if (matchPattern(condition, m_One()))
    return body();
  if (matchPattern(condition, m_Zero()))
    return;
  auto branch = b.create<scf::IfOp>(condition, /*withElseRegion=*/false);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(branch.thenBlock());
  body();
}

Values rf::emitChoice(ImplicitLocOpBuilder &b, Value condition, function_ref<Values()> ifTrue,
                      function_ref<Values()> ifFalse) {
  if (std::optional<int64_t> known = getConstantIntValue(condition))
    return *known ? ifTrue() : ifFalse();
  auto side = [&](function_ref<Values()> body) {
    return [&b, body](OpBuilder &, Location) { b.create<scf::YieldOp>(body()); };
  };
  return b.create<scf::IfOp>(condition, side(ifTrue), side(ifFalse)).getResults();
}

Values rf::emitFor(ImplicitLocOpBuilder &b, Int begin, Int end, Int step, ValueRange initial,
                   function_ref<Values(Int, ValueRange)> body) {
  auto fill = [&](OpBuilder &, Location, Value index, ValueRange state) {
    b.create<scf::YieldOp>(body({b, index}, state));
  };
  return b.create<scf::ForOp>(begin.get(), end.get(), step.get(), initial, fill).getResults();
}

void rf::emitFor(ImplicitLocOpBuilder &b, Int begin, Int end, Int step,
                 function_ref<void(Int)> body) {
  emitFor(b, begin, end, step, {}, [&](Int index, ValueRange) { return body(index), Values(); });
}

Values rf::emitWhile(ImplicitLocOpBuilder &b, ValueRange initial,
                     function_ref<Value(ValueRange)> condition,
                     function_ref<Values(ValueRange)> body) {
  auto before = [&](OpBuilder &, Location, ValueRange state) {
    b.create<scf::ConditionOp>(condition(state), state);
  };
  auto after = [&](OpBuilder &, Location, ValueRange state) {
    b.create<scf::YieldOp>(body(state));
  };
  return b.create<scf::WhileOp>(initial.getTypes(), initial, before, after).getResults();
}

void rf::emitLanes(ImplicitLocOpBuilder &b, ArrayRef<OpFoldResult> sizes,
                   function_ref<void(Values)> body, int64_t team) {
  Int count = productOf(b, b.getI64Type(), sizes);
  auto loop = b.create<scf::ForOp>(count.like(0).get(), count.get(), count.like(1).get());
  loop->setAttr(lanesName, b.getUnitAttr());
  loop->setAttr(teamName, b.getI64IntegerAttr(team));
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(loop.getBody());
  bool isNarrow = static_cast<uint64_t>(getConstantIntValue(count.get()).value_or(-1)) <= INT32_MAX;
  Type type = isNarrow ? b.getI32Type() : b.getI64Type();
  auto extents = llvm::map_to_vector(sizes, [&](OpFoldResult size) { return Int(b, type, size); });
  Values place;
  for (Int index : unravel(Int(b, loop.getInductionVar()).as(type), extents))
    place.push_back(index.as(b.getIndexType()));
  body(place);
}

Value rf::allocateBuffer(ImplicitLocOpBuilder &b, Type element, ArrayRef<OpFoldResult> sizes) {
  return b.create<memref::AllocOp>(llvm::map_to_vector(sizes, asAttributeIfConstant), element);
}

Value rf::toWord(ImplicitLocOpBuilder &b, Value scalar) {
  Type type = scalar.getType();
  if (type.isIndex())
    return b.createOrFold<arith::IndexCastOp>(b.getI64Type(), scalar);
  unsigned bits = type.getIntOrFloatBitWidth();
  if (isa<FloatType>(type))
    scalar = b.createOrFold<arith::BitcastOp>(b.getIntegerType(bits), scalar);
  return bits == 64 ? scalar : b.createOrFold<arith::ExtUIOp>(b.getI64Type(), scalar);
}

Value rf::fromWord(ImplicitLocOpBuilder &b, Value word, Type type) {
  if (type.isIndex())
    return b.createOrFold<arith::IndexCastOp>(type, word);
  unsigned bits = type.getIntOrFloatBitWidth();
  if (bits < word.getType().getIntOrFloatBitWidth())
    word = b.createOrFold<arith::TruncIOp>(b.getIntegerType(bits), word);
  return isa<FloatType>(type) ? b.createOrFold<arith::BitcastOp>(type, word) : word;
}

Values rf::partsOf(ImplicitLocOpBuilder &b, Value scalar) {
  auto type = dyn_cast<ComplexType>(scalar.getType());
  if (!type)
    return {scalar};
  return {b.createOrFold<complex::ReOp>(type.getElementType(), scalar),
          b.createOrFold<complex::ImOp>(type.getElementType(), scalar)};
}

Value rf::fromParts(ImplicitLocOpBuilder &b, Type type, function_ref<Value(Type, int)> part) {
  auto number = dyn_cast<ComplexType>(type);
  if (!number)
    return part(type, 0);
  Value real = part(number.getElementType(), 0);
  return b.create<complex::CreateOp>(type, real, part(number.getElementType(), 1));
}

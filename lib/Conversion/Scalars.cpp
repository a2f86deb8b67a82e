#include "Conversion/Scalars.h"

#include "Support/RuntimeCalls.h"

using namespace mlir;
using namespace mlir::rf;

using IntegerTest = arith::CmpIPredicate;
using FloatTest = arith::CmpFPredicate;

static Value bitsConstant(ImplicitLocOpBuilder &b, Type type, const APInt &bits) {
  return b.create<arith::ConstantOp>(b.getIntegerAttr(type, bits));
}

static Value floatConstant(ImplicitLocOpBuilder &b, Type type, double value) {
  return b.create<arith::ConstantOp>(b.getFloatAttr(type, value));
}

Value rf::integerConstant(ImplicitLocOpBuilder &b, Type type, int64_t value) {
  return b.create<arith::ConstantOp>(b.getIntegerAttr(type, value));
}

Value rf::zeroOf(ImplicitLocOpBuilder &b, Type type) {
  if (auto complex = dyn_cast<ComplexType>(type)) {
    Value zero = zeroOf(b, complex.getElementType());
    return b.create<complex::CreateOp>(type, zero, zero);
  }
  return b.create<arith::ConstantOp>(b.getZeroAttr(type));
}

Value rf::scalarConstant(ImplicitLocOpBuilder &b, Type type, Attribute element) {
  if (auto parts = dyn_cast<ArrayAttr>(element))
    return b.create<complex::ConstantOp>(type, parts);
  return b.create<arith::ConstantOp>(cast<TypedAttr>(element));
}

Value rf::identityOf(ImplicitLocOpBuilder &b, BinaryKind kind, Type type, bool isUnsigned) {
  using enum BinaryKind;
  if (isa<FloatType>(type)) {
    constexpr double infinity = std::numeric_limits<double>::infinity();
    return floatConstant(b, type, kind == max ? -infinity : kind == min ? infinity : kind == mul);
  }
  unsigned width = type.getIntOrFloatBitWidth();
  if (!isUnsigned && width > 1 && (kind == max || kind == min))
    return bitsConstant(
        b, type, kind == max ? APInt::getSignedMinValue(width) : APInt::getSignedMaxValue(width));
  return integerConstant(b, type, kind == min || kind == bit_and ? -1 : kind == mul);
}

static Value choose(ImplicitLocOpBuilder &b, Value condition, Value onTrue, Value onFalse) {
  return b.createOrFold<arith::SelectOp>(condition, onTrue, onFalse);
}

static Value test(ImplicitLocOpBuilder &b, IntegerTest predicate, Value lhs, int64_t rhs) {
  return b.createOrFold<arith::CmpIOp>(predicate, lhs, integerConstant(b, lhs.getType(), rhs));
}

static Value negate(ImplicitLocOpBuilder &b, Value integer) {
  return b.createOrFold<arith::SubIOp>(zeroOf(b, integer.getType()), integer);
}

/// NumPy computes with halves as singles, and rounds after each operation.
static Value widenHalf(ImplicitLocOpBuilder &b, Value x) {
  return x.getType().isF16() ? b.createOrFold<arith::ExtFOp>(b.getF32Type(), x) : x;
}

static Value callMath(ImplicitLocOpBuilder &b, StringRef name, ValueRange operands) {
  Type type = operands.front().getType();
  return callLibrary(b, (name + (type.isF32() ? "f" : "")).str(), operands, type);
}

static Value floatUnary(ImplicitLocOpBuilder &b, UnaryKind kind, Value x) {
  using enum UnaryKind;
  if (llvm::is_contained({erfc, lgamma, tgamma}, kind))
    return callMath(b, stringifyUnaryKind(kind), x);
  if (kind == neg)
    return b.createOrFold<arith::NegFOp>(x);
  // Upstream's other ops have C's names, as ours do.
  StringRef name = kind == abs ? "absf" : kind == rint ? "roundeven" : stringifyUnaryKind(kind);
  OperationState state(b.getLoc(), ("math." + name).str(), x, x.getType());
  return static_cast<OpBuilder &>(b).create(state)->getResult(0);
}

static Value emitUnary(ImplicitLocOpBuilder &b, UnaryKind kind, Value x) {
  Type type = x.getType();
  if (auto complex = dyn_cast<ComplexType>(type))
    return kind == UnaryKind::real ? b.createOrFold<complex::ReOp>(complex.getElementType(), x)
                                   : b.createOrFold<complex::ImOp>(complex.getElementType(), x);
  if (isa<FloatType>(type))
    return emitCast(b, floatUnary(b, kind, widenHalf(b, x)), type, false);
  if (type.isInteger(1))
    return x;
  Value negated = negate(b, x);
  return kind == UnaryKind::neg ? negated : b.createOrFold<arith::MaxSIOp>(x, negated);
}

static Value integerDivision(ImplicitLocOpBuilder &b, bool wantsQuotient, Value x, Value y,
                             bool isUnsigned) {
  Type type = x.getType();
  Value zero = zeroOf(b, type), one = integerConstant(b, type, 1);
  Value byZero = test(b, IntegerTest::eq, y, 0);
  Value divisor = choose(b, byZero, one, y);
  if (isUnsigned)
    return wantsQuotient ? choose(b, byZero, zero, b.createOrFold<arith::DivUIOp>(x, divisor))
                         : b.createOrFold<arith::RemUIOp>(x, divisor);
  // The hardware traps on the most negative number over -1.
  Value byMinusOne = test(b, IntegerTest::eq, y, -1);
  divisor = choose(b, byMinusOne, one, divisor);
  if (!wantsQuotient)
    return b.createOrFold<arith::RemSIOp>(x, divisor);
  Value quotient = b.createOrFold<arith::DivSIOp>(x, divisor);
  return choose(b, byZero, zero, choose(b, byMinusOne, negate(b, x), quotient));
}

static Value integerPower(ImplicitLocOpBuilder &b, Value base, Value exponent) {
  Type type = base.getType();
  Value one = integerConstant(b, type, 1);
  if (type.isInteger(1))
    return choose(b, exponent, base, one);
  if (APInt known; matchPattern(exponent, m_ConstantInt(&known))) {
    Value power = one;
    for (int bit = known.getActiveBits() - 1; bit >= 0; --bit) {
      power = b.createOrFold<arith::MulIOp>(power, power);
      if (known[bit])
        power = b.createOrFold<arith::MulIOp>(power, base);
    }
    return power;
  }
  // The state is the product so far, the current square, and the exponent's remaining bits.
  auto loop = b.create<scf::WhileOp>(
      SmallVector<Type>(3, type), ValueRange{one, base, exponent},
      [&](OpBuilder &builder, Location location, ValueRange state) {
        ImplicitLocOpBuilder inner(location, builder);
        inner.create<scf::ConditionOp>(test(inner, IntegerTest::ne, state[2], 0), state);
      },
      [&](OpBuilder &builder, Location location, ValueRange state) {
        ImplicitLocOpBuilder inner(location, builder);
        Value isOdd = inner.create<arith::TruncIOp>(inner.getI1Type(), state[2]);
        Value product = inner.create<arith::MulIOp>(state[0], choose(inner, isOdd, state[1], one));
        Value square = inner.create<arith::MulIOp>(state[1], state[1]);
        Value rest = inner.create<arith::ShRUIOp>(state[2], one);
        inner.create<scf::YieldOp>(ValueRange{product, square, rest});
      });
  return loop.getResult(0);
}

static Value shift(ImplicitLocOpBuilder &b, bool isLeft, Value x, Value count, bool isUnsigned) {
  Type type = x.getType();
  int64_t last = type.getIntOrFloatBitWidth() - 1;
  Value clamped = b.createOrFold<arith::MinUIOp>(count, integerConstant(b, type, last));
  if (!isLeft && !isUnsigned)
    return b.createOrFold<arith::ShRSIOp>(x, clamped);
  Value shifted = isLeft ? b.createOrFold<arith::ShLIOp>(x, clamped)
                         : b.createOrFold<arith::ShRUIOp>(x, clamped);
  return choose(b, test(b, IntegerTest::ule, count, last), shifted, zeroOf(b, type));
}

static Value integerBinary(ImplicitLocOpBuilder &b, BinaryKind kind, Value x, Value y,
                           bool isUnsigned) {
  using enum BinaryKind;
  switch (kind) {
  case add:
    return b.createOrFold<arith::AddIOp>(x, y);
  case sub:
    return b.createOrFold<arith::SubIOp>(x, y);
  case mul:
    return b.createOrFold<arith::MulIOp>(x, y);
  case div:
  case rem:
    return integerDivision(b, kind == div, x, y, isUnsigned);
  case pow:
    return integerPower(b, x, y);
  case max:
    return isUnsigned ? b.createOrFold<arith::MaxUIOp>(x, y) : b.createOrFold<arith::MaxSIOp>(x, y);
  case min:
    return isUnsigned ? b.createOrFold<arith::MinUIOp>(x, y) : b.createOrFold<arith::MinSIOp>(x, y);
  case bit_and:
    return b.createOrFold<arith::AndIOp>(x, y);
  case bit_or:
    return b.createOrFold<arith::OrIOp>(x, y);
  case bit_xor:
    return b.createOrFold<arith::XOrIOp>(x, y);
  default:
    return shift(b, kind == shl, x, y, isUnsigned);
  }
}

/// Of two equal zeros NumPy gives the second, which `arith.maximumf` would not promise.
static Value extremum(ImplicitLocOpBuilder &b, bool isMaximum, Value x, Value y) {
  Value wins = b.createOrFold<arith::CmpFOp>(isMaximum ? FloatTest::OGT : FloatTest::OLT, x, y);
  Value isNaN = b.createOrFold<arith::CmpFOp>(FloatTest::UNO, x, x);
  return choose(b, isNaN, x, choose(b, wins, x, y));
}

/// The tests do not wait for the product, so they add little to a chain of these.
static Value scaled(ImplicitLocOpBuilder &b, Value x, Value y) {
  Value zero = zeroOf(b, x.getType());
  for (Value factor : {x, y}) {
    if (APFloat known(0.0); matchPattern(factor, m_ConstantFloat(&known)) && known.isFinite())
      return known.isZero() ? zero : b.createOrFold<arith::MulFOp>(x, y);
  }
  Value isNonzero = b.create<arith::AndIOp>(b.create<arith::CmpFOp>(FloatTest::UNE, x, zero),
                                            b.create<arith::CmpFOp>(FloatTest::UNE, y, zero));
  return choose(b, isNonzero, b.create<arith::MulFOp>(x, y), zero);
}

static Value floatBinary(ImplicitLocOpBuilder &b, BinaryKind kind, Value x, Value y) {
  using enum BinaryKind;
  switch (kind) {
  case add:
    return b.createOrFold<arith::AddFOp>(x, y);
  case sub:
    return b.createOrFold<arith::SubFOp>(x, y);
  case mul:
    return b.createOrFold<arith::MulFOp>(x, y);
  case scale:
    return scaled(b, x, y);
  case div:
    return b.createOrFold<arith::DivFOp>(x, y);
  case rem:
    return b.create<arith::RemFOp>(x, y);
  case pow:
    return b.create<math::PowFOp>(x, y);
  case max:
  case min:
    return extremum(b, kind == max, x, y);
  case atan2:
    return b.create<math::Atan2Op>(x, y);
  case copysign:
    return b.create<math::CopySignOp>(x, y);
  default:
    return callMath(b, stringifyBinaryKind(kind), {x, y});
  }
}

/// The next single would round back to the same half, so this steps the half's own bits.
static Value nextHalf(ImplicitLocOpBuilder &b, Value x, Value toward) {
  Type bitsType = b.getI16Type();
  auto constant = [&](int64_t value) { return integerConstant(b, bitsType, value); };
  Value from = widenHalf(b, x), to = widenHalf(b, toward), zero = zeroOf(b, from.getType());
  Value rises = b.create<arith::CmpFOp>(FloatTest::OLT, from, to);
  Value shrinks =
      b.create<arith::XOrIOp>(rises, b.create<arith::CmpFOp>(FloatTest::OGT, from, zero));
  Value stepped = b.create<arith::AddIOp>(b.create<arith::BitcastOp>(bitsType, x),
                                          choose(b, shrinks, constant(-1), constant(1)));
  Value smallest = choose(b, rises, constant(0x0001), constant(0x8001));
  Value bits = choose(b, b.create<arith::CmpFOp>(FloatTest::OEQ, from, zero), smallest, stepped);
  bits = choose(b, b.create<arith::CmpFOp>(FloatTest::UNO, from, to), constant(0x7e00), bits);
  return choose(b, b.create<arith::CmpFOp>(FloatTest::OEQ, from, to), x,
                b.create<arith::BitcastOp>(x.getType(), bits));
}

Value rf::emitBinary(ImplicitLocOpBuilder &b, BinaryKind kind, Value lhs, Value rhs,
                     bool isUnsigned) {
  Type type = lhs.getType();
  if (isa<IntegerType>(type))
    return integerBinary(b, kind, lhs, rhs, isUnsigned || type.isInteger(1));
  if (kind == BinaryKind::complex)
    return b.create<complex::CreateOp>(ComplexType::get(type), lhs, rhs);
  if (kind == BinaryKind::nextafter && type.isF16())
    return nextHalf(b, lhs, rhs);
  Value x = widenHalf(b, lhs), y = widenHalf(b, rhs);
  return emitCast(b, floatBinary(b, kind, x, y), type, false);
}

static Value emitCompare(ImplicitLocOpBuilder &b, Comparison kind, Value lhs, Value rhs,
                         bool isUnsigned) {
  using enum arith::CmpIPredicate;
  using enum arith::CmpFPredicate;
  // In the order of `Comparison`.
  static constexpr FloatTest floats[] = {OEQ, UNE, OLT, OLE, OGT, OGE};
  static constexpr IntegerTest signedTests[] = {eq, ne, slt, sle, sgt, sge};
  static constexpr IntegerTest unsignedTests[] = {eq, ne, ult, ule, ugt, uge};
  auto index = static_cast<size_t>(kind);
  if (isa<FloatType>(lhs.getType())) {
    Value x = widenHalf(b, lhs), y = widenHalf(b, rhs);
    return b.createOrFold<arith::CmpFOp>(floats[index], x, y);
  }
  isUnsigned |= lhs.getType().isInteger(1);
  return b.createOrFold<arith::CmpIOp>((isUnsigned ? unsignedTests : signedTests)[index], lhs, rhs);
}

/// What x86-64's `cvttsd2si` gives: the most negative integer for NaN and whatever is out of range.
static Value truncateOrMinimum(ImplicitLocOpBuilder &b, Value x, unsigned width) {
  double limit = std::ldexp(1.0, width - 1);
  Value fits = b.createOrFold<arith::CmpFOp>(FloatTest::OLT, b.createOrFold<math::AbsFOp>(x),
                                             floatConstant(b, x.getType(), limit));
  return b.createOrFold<arith::FPToSIOp>(b.getIntegerType(width),
                                         choose(b, fits, x, floatConstant(b, x.getType(), -limit)));
}

static Value floatToInteger(ImplicitLocOpBuilder &b, Value x, Type type, bool isUnsigned) {
  unsigned width = type.getIntOrFloatBitWidth();
  if (width < 64 || !isUnsigned)
    return emitCast(b, truncateOrMinimum(b, x, width + isUnsigned > 32 ? 64 : 32), type, false);
  Value half = floatConstant(b, x.getType(), 0x1p63);
  Value isLarge = b.createOrFold<arith::CmpFOp>(FloatTest::OGE, x, half);
  Value low =
      truncateOrMinimum(b, choose(b, isLarge, b.createOrFold<arith::SubFOp>(x, half), x), 64);
  Value topBit = bitsConstant(b, type, APInt::getSignMask(64));
  return choose(b, isLarge, b.createOrFold<arith::XOrIOp>(low, topBit), low);
}

Value rf::emitCombiner(ImplicitLocOpBuilder &b, BinaryKind kind, Value total, Value term,
                       bool isUnsigned) {
  if (isa<FloatType>(total.getType()) && kind == BinaryKind::max)
    return b.create<arith::MaximumFOp>(total, term);
  if (isa<FloatType>(total.getType()) && kind == BinaryKind::min)
    return b.create<arith::MinimumFOp>(total, term);
  return emitBinary(b, kind, total, term, isUnsigned);
}

Value rf::emitCast(ImplicitLocOpBuilder &b, Value input, Type type, bool isUnsigned) {
  Type from = input.getType();
  if (from == type)
    return input;
  if (type.isInteger(1))
    return emitCompare(b, Comparison::ne, input, zeroOf(b, from), false);
  bool narrows = type.getIntOrFloatBitWidth() < from.getIntOrFloatBitWidth();
  if (isa<FloatType>(from)) {
    if (isa<IntegerType>(type))
      return floatToInteger(b, widenHalf(b, input), type, isUnsigned);
    return narrows ? b.createOrFold<arith::TruncFOp>(type, input)
                   : b.createOrFold<arith::ExtFOp>(type, input);
  }
  isUnsigned |= from.isInteger(1);
  if (type.isF16())
    return emitCast(b, emitCast(b, input, b.getF32Type(), isUnsigned), type, false);
  if (isa<FloatType>(type))
    return isUnsigned ? b.createOrFold<arith::UIToFPOp>(type, input)
                      : b.createOrFold<arith::SIToFPOp>(type, input);
  if (narrows)
    return b.createOrFold<arith::TruncIOp>(type, input);
  return isUnsigned ? b.createOrFold<arith::ExtUIOp>(type, input)
                    : b.createOrFold<arith::ExtSIOp>(type, input);
}

static Value emitOverflows(ImplicitLocOpBuilder &b, BinaryKind kind, Value x, Value y) {
  if (kind == BinaryKind::mul) {
    SmallVector<Value> halves;
    b.createOrFold<arith::MulSIExtendedOp>(halves, x, y);
    Value sign = b.createOrFold<arith::ShRSIOp>(halves[0], integerConstant(b, x.getType(), 63));
    return b.createOrFold<arith::CmpIOp>(IntegerTest::ne, halves[1], sign);
  }
  // The result wrapped if it moved away from `x` in the direction that `y`'s sign rules out.
  Value result = integerBinary(b, kind, x, y, false);
  Value fell = b.createOrFold<arith::CmpIOp>(IntegerTest::slt, result, x);
  Value shouldFall = test(b, kind == BinaryKind::add ? IntegerTest::slt : IntegerTest::sgt, y, 0);
  return b.createOrFold<arith::XOrIOp>(fell, shouldFall);
}

Value rf::emitScalar(ImplicitLocOpBuilder &b, Operation *op, ValueRange x) {
  return TypeSwitch<Operation *, Value>(op)
      .Case([&](UnaryOp op) { return emitUnary(b, op.getKind(), x[0]); })
      .Case(
          [&](BinaryOp op) { return emitBinary(b, op.getKind(), x[0], x[1], op.getIsUnsigned()); })
      .Case([&](CompareOp op) {
        return emitCompare(b, op.getKind(), x[0], x[1], op.getIsUnsigned());
      })
      .Case([&](CastOp op) {
        return emitCast(b, x[0], getElementTypeOrSelf(op.getType()), op.getIsUnsigned());
      })
      .Case([&](OverflowsOp op) { return emitOverflows(b, op.getKind(), x[0], x[1]); })
      .Default([&](Operation *) { return choose(b, x[0], x[1], x[2]); });
}

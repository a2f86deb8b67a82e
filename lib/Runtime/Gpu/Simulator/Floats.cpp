// PTX's instructions on floats, and its conversions. The approximate instructions are computed as
// accurately as libm can, so their last bits may differ from a card's.

#include "Runtime/Gpu/Simulator/Statement.h"

#include <cfenv>
#include <cmath>

namespace refluent::gpu::sim {

template <typename Make>
static Handler forWidth(int bits, Make make) {
  return bits == 32 ? make(float()) : make(double());
}

/// For a function of three floats.
template <typename T, bool isCommon = false, typename Compute>
static Handler floating(Compute) {
  auto compute = [](Inputs in) {
    return bitsOf(T(Compute()(floatIn<T>(in.a), floatIn<T>(in.b), floatIn<T>(in.c))));
  };
  if constexpr (isCommon)
    return quickly(compute);
  else
    return lanewise(compute);
}

template <typename T>
static Handler arithmeticHandler(Statement &s) {
  std::string_view op = s.opcode;
  if (op == "add")
    return floating<T, true>([](T a, T b, T) { return a + b; });
  if (op == "sub")
    return floating<T, true>([](T a, T b, T) { return a - b; });
  if (op == "mul")
    return floating<T, true>([](T a, T b, T) { return a * b; });
  if (op == "fma" || op == "mad")
    return floating<T, true>([](T a, T b, T c) { return std::fma(a, b, c); });
  if (op == "div")
    return floating<T, true>([](T a, T b, T) { return a / b; });
  if (op == "neg")
    return floating<T, true>([](T a, T, T) { return -a; });
  if (op == "abs")
    return floating<T, true>([](T a, T, T) { return std::abs(a); });
  if (op == "copysign")
    return floating<T>([](T a, T b, T) { return std::copysign(b, a); });
  if (op == "rcp")
    return floating<T>([](T a, T, T) { return 1 / a; });
  if (op == "sqrt")
    return floating<T>([](T a, T, T) { return std::sqrt(a); });
  if (op == "rsqrt")
    return floating<T>([](T a, T, T) { return 1 / std::sqrt(double(a)); });
  if (op == "ex2")
    return floating<T>([](T a, T, T) { return std::exp2(a); });
  if (op == "lg2")
    return floating<T>([](T a, T, T) { return std::log2(a); });
  if (op == "sin")
    return floating<T>([](T a, T, T) { return std::sin(a); });
  if (op == "cos")
    return floating<T>([](T a, T, T) { return std::cos(a); });
  if (op == "tanh")
    return floating<T>([](T a, T, T) { return std::tanh(a); });
  if (op != "min" && op != "max")
    return nullptr;
  return lanewise([](Inputs in) {
    bool isMaximum = in.immediate & 1, keepsNan = in.immediate & 2;
    T a = floatIn<T>(in.a), b = floatIn<T>(in.b);
    if (std::isnan(a) || std::isnan(b))
      return std::isnan(a) == keepsNan ? in.a : in.b;
    return (a == b ? std::signbit(a) : a < b) != isMaximum ? in.a : in.b;
  });
}

/// Has `emit` make its instructions under the statement's rounding mode.
template <typename Emit>
static void withRounding(Statement &s, Emit emit) {
  int mode = s.choice({"rz", "rm", "rp"});
  s.choice({"rn", "approx", "full"});
  if (mode < 0)
    return emit();
  Handler setMode = [](Warp &, const Instruction &in, Lanes) { std::fesetround(in.immediate); };
  constexpr int modes[] = {FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  s.emit(setMode, Sink).immediate = modes[mode];
  emit();
  s.emit(setMode, Sink).immediate = FE_TONEAREST;
}

static Register emitFlush(Statement &s, int bits, Register to, Register from) {
  // With no bits in its exponent, a number keeps only its sign.
  Instruction &made = s.emit(quickly([](Inputs in) {
                               return in.a & in.immediate ? in.a : in.a & (1ul << 63 >> in.spare);
                             }),
                             to, from);
  made.immediate = bits == 16 ? 0x7c00 : bits == 32 ? 0x7f80'0000 : 0x7ffl << 52;
  made.spare = 64 - bits;
  return to;
}

static void emitSaturation(Statement &s, int bits, Register value) {
  s.emit(forWidth(bits,
                  []<typename T>(T) {
                    return floating<T>([](T a, T, T) { return a > 0 ? std::min<T>(a, 1) : 0; });
                  }),
         value, value);
}

/// The half that starts at a bit of a register, as a double.
static Register emitWidening(Statement &s, Register to, Register from, int shift = 0) {
  s.emit(
       lanewise([](Inputs in) { return bitsOf(double(floatIn<_Float16>(in.a >> in.immediate))); }),
       to, from)
      .immediate = shift;
  return to;
}

/// Rounds a double to a half, and puts that above `shift` bits of `below`.
static void emitNarrowing(Statement &s, Register to, Register from, Register below, int shift) {
  s.emit(lanewise([](Inputs in) {
           return bitsOf(_Float16(floatIn<double>(in.a))) << in.immediate | uint16_t(in.b);
         }),
         to, from, below)
      .immediate = shift;
}

/// Its option has a bit for each outcome that satisfies it: less, equal, greater and unordered.
static void decodeComparison(Statement &s, int bits) {
  int relation = s.choice(
      {"lt", "eq", "le", "gt", "ne", "ge", "num", "nan", "ltu", "equ", "leu", "gtu", "neu", "geu"});
  if (relation < 0)
    s.reject();
  Handler compare = forWidth(bits, []<typename T>(T) {
    return quickly([](Inputs in) -> uint64_t {
      T a = floatIn<T>(in.a), b = floatIn<T>(in.b);
      return (in.immediate & (a < b ? 1 : a == b ? 2 : a > b ? 4 : 8)) != 0;
    });
  });
  Register a = s[1], b = s[2];
  if (s.has("ftz"))
    a = emitFlush(s, bits, Scratch, a), b = emitFlush(s, bits, Scratch + 1, b);
  if (s.type().kind == 'h') {
    for (int shift = 0; Register result : s.operand(0).parts) {
      a = emitWidening(s, Scratch, s[1], shift), b = emitWidening(s, Scratch + 1, s[2], shift);
      s.emit(compare, result, a, b).immediate = relation + 1;
      shift += 16;
    }
    return;
  }
  if (bits == 16)
    a = emitWidening(s, Scratch, a), b = emitWidening(s, Scratch + 1, b);
  emitComparison(s, compare, a, b, relation + 1);
}

bool decodeFloat(Statement &s) {
  if (s.types.empty() || !s.type().isFloat())
    return false;
  int bits = s.type().kind == 'h' ? 16 : s.type().bits;
  if (s.opcode == "setp")
    return decodeComparison(s, bits), true;
  // Halves are computed as doubles, which rounds only once.
  Handler handler = bits == 32 ? arithmeticHandler<float>(s) : arithmeticHandler<double>(s);
  if (!handler)
    return false;
  int option = (s.opcode == "max") + 2 * s.has("NaN");
  bool flushes = s.has("ftz"), saturates = s.has("sat");
  for (int shift = 0; shift < s.type().bits; shift += bits) {
    Register inputs[] = {s[1], s[2], s[3]}, result = bits == 16 ? Scratch : s[0];
    for (Register scratch = Scratch; Register & input : inputs) {
      if (bits == 16)
        input = emitWidening(s, scratch++, input, shift);
      else if (flushes && input != Zero)
        input = emitFlush(s, bits, scratch++, input);
    }
    withRounding(
        s, [&] { s.emit(handler, result, inputs[0], inputs[1], inputs[2]).immediate = option; });
    if (saturates)
      emitSaturation(s, bits, result);
    if (bits == 16)
      emitNarrowing(s, shift + bits == s.type().bits ? s[0] : Scratch + 3, result,
                    shift ? Scratch + 3 : Zero, shift);
    else if (flushes)
      emitFlush(s, bits, result, result);
  }
  return true;
}

/// It saturates. NaN gives 0, or the sign bit where either type has 64 bits.
static uint64_t toInteger(Inputs in) {
  double value = floatIn<double>(in.a), range = std::ldexp(1, in.bits() - in.immediate);
  uint64_t highest = ~0ul >> in.spare >> in.immediate;
  if (std::isnan(value))
    return in.spare && in.sourceSpare ? 0 : in.immediate ? ~highest : highest / 2 + 1;
  if (value >= range)
    return highest;
  return in.immediate ? int64_t(std::max(value, -range)) : uint64_t(std::max(value, 0.0));
}

static void convertInteger(Statement &s, Register to) {
  // The result fills its register, which may be wider than its type.
  s.emit(quickly([](Inputs in) -> uint64_t {
           uint64_t top = in.a << in.sourceSpare;
           uint64_t value =
               in.immediate & 1 ? int64_t(top) >> in.sourceSpare : top >> in.sourceSpare;
           return in.immediate & 2 ? in.signExtended(value) : in.zeroExtended(value);
         }),
         to, s[1])
      .immediate = s.type(1).isSigned() + 2 * s.type().isSigned();
}

static void convertIntegerToFloat(Statement &s) {
  int bits = s.type().bits;
  Handler convert = forWidth(bits, []<typename T>(T) {
    return lanewise([](Inputs in) {
      uint64_t top = in.a << in.sourceSpare;
      return bitsOf(in.immediate ? T(int64_t(top) >> in.sourceSpare) : T(top >> in.sourceSpare));
    });
  });
  if (bits == 16 && !s.has("rn"))
    s.reject();
  withRounding(s, [&] { s.emit(convert).immediate = s.type(1).isSigned(); });
  if (bits == 16)
    emitNarrowing(s, s[0], s[0], Zero, 0);
}

/// By way of a double, which holds any float exactly.
static void convertFloat(Statement &s) {
  Type to = s.type(), from = s.type(1);
  bool flushes = s.has("ftz"), saturates = s.has("sat");
  Register value = flushes && from.bits == 32 ? emitFlush(s, 32, Scratch, s[1]) : s[1];
  if (from.bits == 16)
    value = emitWidening(s, Scratch, value);
  if (from.bits == 32) {
    s.emit(quickly([](Inputs in) { return bitsOf(double(floatIn<float>(in.a))); }), Scratch, value);
    value = Scratch;
  }
  if (int mode = s.choice({"rni", "rzi", "rmi", "rpi"}); mode >= 0) {
    using T = double;
    Handler handlers[] = {floating<T, true>([](T a, T, T) { return std::nearbyint(a); }),
                          floating<T, true>([](T a, T, T) { return std::trunc(a); }),
                          floating<T, true>([](T a, T, T) { return std::floor(a); }),
                          floating<T, true>([](T a, T, T) { return std::ceil(a); })};
    s.emit(handlers[mode], Scratch, value);
    value = Scratch;
  }
  if (!to.isFloat()) {
    s.emit(lanewise([](Inputs in) { return toInteger(in); }), s[0], value).immediate =
        to.isSigned();
    return;
  }
  if (to.bits == 16) {
    s.has("rn");
    if (saturates)
      s.reject();
    return emitNarrowing(s, s[0], value, Zero, 0);
  }
  Handler narrow = forWidth(to.bits, []<typename T>(T) {
    return quickly([](Inputs in) { return bitsOf(T(floatIn<double>(in.a))); });
  });
  withRounding(s, [&] { s.emit(narrow, s[0], value); });
  if (saturates)
    emitSaturation(s, to.bits, s[0]);
  if (flushes && to.bits == 32)
    emitFlush(s, 32, s[0], s[0]);
}

bool decodeConversion(Statement &s) {
  if (s.opcode != "cvt")
    return false;
  if (s.type().kind == 'h') {
    Handler half = lanewise([](Inputs in) {
      return bitsOf(_Float16(floatIn<float>(in.a))) << 16 | bitsOf(_Float16(floatIn<float>(in.b)));
    });
    return s.emit(half), s.has("rn");
  }
  if (s.type(1).isFloat())
    convertFloat(s);
  else if (s.type().isFloat())
    convertIntegerToFloat(s);
  else
    convertInteger(s, s[0]);
  return true;
}

} // namespace refluent::gpu::sim

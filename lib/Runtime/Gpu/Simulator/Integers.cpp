// PTX's moves, and its instructions on integers, bits and predicates.

#include "Runtime/Gpu/Simulator/Statement.h"

namespace refluent::gpu::sim {

using Wide = __int128;

/// The option of the handlers that take both is whether the type is signed.
static Wide valueOf(const Inputs &in, uint64_t bits) {
  return in.immediate ? Wide{in.signExtended(bits)} : Wide{in.zeroExtended(bits)};
}

static Handler copy() {
  return quickly([](Inputs in) -> uint64_t { return in.a + in.immediate; });
}

bool decodeMove(Statement &s) {
  if (s.opcode == "selp")
    return s.emit(quickly([](Inputs in) { return in.c & 1 ? in.a : in.b; })), true;
  if (s.opcode == "cvta") {
    bool isFromGeneric = s.has("to");
    int space = s.choice({"shared", "local", "param", "global", "const"});
    constexpr uint64_t windows[] = {windowOf(Space::Shared), windowOf(Space::Local),
                                    windowOf(Space::Parameter), 0, 0};
    if (space < 0)
      s.reject();
    s.emit(copy()).immediate = s.operand(1).offset + (isFromGeneric ? -1 : 1) * windows[space];
    return true;
  }
  if (s.opcode != "mov")
    return false;
  const std::vector<Register> &to = s.operand(0).parts, &from = s.operand(1).parts;
  int partBits = s.type().bits / std::max(to.size(), from.size());
  if (to.size() > 1) {
    for (size_t index = 0; index < to.size(); ++index)
      s.emit(quickly([](Inputs in) { return in.a >> in.immediate; }), to[index], from[0])
          .immediate = index * partBits;
  } else if (from.size() > 1) {
    Register below = from[0];
    for (size_t index = 1; index < from.size(); below = Scratch, ++index)
      s.emit(quickly(
                 [](Inputs in) { return (in.a & ~(~0ul << in.immediate)) | in.b << in.immediate; }),
             index + 1 == from.size() ? to[0] : Scratch, below, from[index])
          .immediate = index * partBits;
  } else {
    s.emit(copy()).immediate = s.operand(1).offset;
  }
  return true;
}

static Handler bitwise(int number) {
  Handler handlers[] = {quickly([](Inputs in) { return in.a & in.b; }),
                        quickly([](Inputs in) { return in.a | in.b; }),
                        quickly([](Inputs in) { return in.a ^ in.b; })};
  return handlers[number];
}

void emitComparison(Statement &s, Handler compare, Register a, Register b, int64_t option) {
  int combination = s.choice({"and", "or", "xor"});
  const std::vector<Register> &results = s.operand(0).parts;
  if (combination < 0 && results.size() == 1)
    return void(s.emit(compare, results[0], a, b).immediate = option);
  Register outcome = Scratch + 6, other = Scratch + 7;
  s.emit(compare, outcome, a, b).immediate = option;
  s.emit(bitwise(2), other, s[3], s.constant(combination >= 0 && s.operand(3).isNegated));
  for (Register result : results) {
    s.emit(bitwise(combination < 0 ? 1 : combination), result, outcome, other);
    s.emit(bitwise(2), outcome, outcome, s.constant(1));
  }
}

static void decodeComparison(Statement &s) {
  int relation = s.choice({"eq", "ne", "lt", "le", "gt", "ge", "lo", "ls", "hi", "hs"});
  if (relation < 0)
    s.reject();
  // Shifted to the top, and with its sign bit flipped if it has none, any type compares as int64.
  int64_t flip = s.type().isSigned() ? 0 : INT64_MIN;
  static constexpr auto top = [](const Inputs &in, uint64_t bits) {
    return static_cast<int64_t>(bits << in.spare) ^ in.immediate;
  };
  Handler handlers[] = {
      quickly([](Inputs in) -> uint64_t { return top(in, in.a) == top(in, in.b); }),
      quickly([](Inputs in) -> uint64_t { return top(in, in.a) != top(in, in.b); }),
      quickly([](Inputs in) -> uint64_t { return top(in, in.a) < top(in, in.b); }),
      quickly([](Inputs in) -> uint64_t { return top(in, in.a) <= top(in, in.b); })};
  relation -= relation >= 6 ? 4 : 0;
  bool swaps = relation >= 4;
  emitComparison(s, handlers[relation - 2 * swaps], s[1 + swaps], s[2 - swaps], flip);
}

static void emitProduct(Statement &s, Register d, Register addend) {
  Handler handlers[] = {
      quickly([](Inputs in) { return in.a * in.b + in.c; }), lanewise([](Inputs in) -> uint64_t {
        auto product = static_cast<__uint128_t>(valueOf(in, in.a)) * valueOf(in, in.b);
        return (product >> in.bits()) + in.c;
      }),
      s.type().isSigned()
          ? quickly([](Inputs in) { return in.signExtended(in.a) * in.signExtended(in.b) + in.c; })
          : quickly(
                [](Inputs in) { return in.zeroExtended(in.a) * in.zeroExtended(in.b) + in.c; })};
  int part = s.choice({"lo", "hi", "wide"});
  if (part < 0)
    s.reject();
  s.emit(handlers[part], d, s[1], s[2], addend).immediate = s.type().isSigned();
}

/// The arithmetic of numbers that span several registers.
static bool decodeWithCarry(Statement &s) {
  bool reads = s.opcode == "addc" || s.opcode == "subc" || s.opcode == "madc";
  bool writes = s.has("cc");
  if (!reads && !writes)
    return false;
  Register a = s[1], b = s[2];
  if (s.opcode.starts_with("mad")) {
    emitProduct(s, Scratch, Zero);
    a = Scratch, b = s[3];
  }
  static constexpr auto total = [](const Inputs &in) {
    return in.zeroExtended(in.a) + in.immediate * (Wide{in.zeroExtended(in.b)} + in.c);
  };
  int64_t sign = s.opcode.starts_with("sub") ? -1 : 1;
  s.emit(copy(), Scratch + 1, reads ? Carry : Zero);
  if (writes)
    s.emit(lanewise([](Inputs in) -> uint64_t { return total(in) >> in.bits() & 1; }), Carry, a, b,
           Scratch + 1)
        .immediate = sign;
  s.emit(lanewise([](Inputs in) -> uint64_t { return total(in); }), s[0], a, b, Scratch + 1)
      .immediate = sign;
  return true;
}

/// Hardware gives some value for a zero divisor, and does not trap.
template <bool isRemainder>
static Handler division() {
  return lanewise([](Inputs in) -> uint64_t {
    if (!in.zeroExtended(in.b))
      return ~0ul;
    auto divide = [](auto a, auto b) -> uint64_t { return isRemainder ? a % b : a / b; };
    if (!in.immediate)
      return divide(in.zeroExtended(in.a), in.zeroExtended(in.b));
    if (in.signExtended(in.b) == -1)
      return isRemainder ? 0 : -in.a;
    return divide(in.signExtended(in.a), in.signExtended(in.b));
  });
}

static uint64_t lowBits(uint64_t count) { return count >= 64 ? ~0ul : ~(~0ul << count); }

static uint64_t extractField(Inputs in) {
  uint64_t start = std::min<uint64_t>(in.b & 0xff, 64), length = in.c & 0xff;
  uint64_t field = valueOf(in, in.a) >> start;
  bool isNegative = in.immediate && length && field >> std::min<uint64_t>(length - 1, 63) & 1;
  return isNegative ? field | ~lowBits(length) : field & lowBits(length);
}

static uint64_t insertField(Inputs in) {
  uint64_t start = in.c & 0xff, mask = start < 64 ? lowBits(in.e & 0xff) << start : 0;
  return (in.b & ~mask) | (in.a << (start & 63) & mask);
}

static uint64_t permuteBytes(Inputs in) {
  uint64_t bytes = in.b << 32 | uint32_t(in.a), result = 0;
  for (int index = 0; index < 4; ++index) {
    int selector = in.c >> 4 * index;
    auto byte = static_cast<int8_t>(bytes >> 8 * (selector & 7));
    result |= uint64_t{uint8_t(selector & 8 ? byte >> 7 : byte)} << 8 * index;
  }
  return result;
}

static Handler bitHandler(Statement &s) {
  std::string_view op = s.opcode;
  if (op == "and" || op == "or" || op == "xor")
    return bitwise(op == "and" ? 0 : op == "or" ? 1 : 2);
  if (op == "not")
    return quickly([](Inputs in) { return ~in.a; });
  // Shifts by the width or more leave nothing.
  if (op == "shl")
    return quickly([](Inputs in) { return uint32_t(in.b) < 64 ? in.a << (in.b & 63) : 0; });
  if (op == "shr" && s.type().isSigned())
    return quickly([](Inputs in) -> uint64_t {
      return in.signExtended(in.a) >> std::min<uint32_t>(in.b, 63);
    });
  if (op == "shr")
    return quickly(
        [](Inputs in) { return uint32_t(in.b) < 64 ? in.zeroExtended(in.a) >> (in.b & 63) : 0; });
  if (op == "popc")
    return lanewise([](Inputs in) -> uint64_t { return std::popcount(in.zeroExtended(in.a)); });
  if (op == "clz")
    return lanewise(
        [](Inputs in) -> uint64_t { return std::countl_zero(in.zeroExtended(in.a)) - in.spare; });
  if (op == "brev")
    return lanewise([](Inputs in) -> uint64_t { return __builtin_bitreverse64(in.a) >> in.spare; });
  if (op == "bfe")
    return lanewise([](Inputs in) { return extractField(in); });
  if (op == "bfi")
    return lanewise([](Inputs in) { return insertField(in); });
  if (op == "prmt")
    return lanewise([](Inputs in) { return permuteBytes(in); });
  return nullptr;
}

static Handler arithmeticHandler(std::string_view op) {
  if (op == "add")
    return quickly([](Inputs in) { return in.a + in.b; });
  if (op == "sub")
    return quickly([](Inputs in) { return in.a - in.b; });
  if (op == "neg")
    return quickly([](Inputs in) { return -in.a; });
  if (op == "abs")
    return lanewise([](Inputs in) { return in.signExtended(in.a) < 0 ? -in.a : in.a; });
  if (op == "min")
    return lanewise([](Inputs in) { return valueOf(in, in.a) < valueOf(in, in.b) ? in.a : in.b; });
  if (op == "max")
    return lanewise([](Inputs in) { return valueOf(in, in.a) > valueOf(in, in.b) ? in.a : in.b; });
  return op == "div" ? division<false>() : op == "rem" ? division<true>() : nullptr;
}

bool decodeInteger(Statement &s) {
  if (decodeWithCarry(s))
    return true;
  if (s.opcode == "setp")
    return decodeComparison(s), true;
  if (s.opcode == "mul" || s.opcode == "mad")
    return emitProduct(s, s[0], s[3]), true;
  if (s.opcode == "shf") {
    int isRight = s.choice({"l", "r"}), clamps = s.choice({"wrap", "clamp"});
    s.emit(lanewise([](Inputs in) {
       uint64_t both = in.b << 32 | uint32_t(in.a);
       uint32_t count = in.immediate & 2 ? std::min<uint32_t>(in.c, 32) : in.c & 31;
       return in.immediate & 1 ? both >> count : both << count >> 32;
     })).immediate = isRight + 2 * clamps;
    return isRight >= 0 && clamps >= 0;
  }
  Handler handler = arithmeticHandler(s.opcode);
  if (!handler && !(handler = bitHandler(s)))
    return false;
  s.emit(handler).immediate = s.type().isSigned();
  return true;
}

} // namespace refluent::gpu::sim

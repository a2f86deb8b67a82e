// PTX's loads, stores and atomics. Each is checked for its space, its bounds and its alignment.

#include "Runtime/Gpu/Simulator/Statement.h"

#include <cmath>
#include <cstring>

namespace refluent::gpu::sim {

enum class Use { Load, Store, Update };

[[gnu::noinline]] static char *findElsewhere(Warp &warp, const Instruction &in, int lane,
                                             uint64_t address, uint64_t bytes, Use use) {
  warp.currentLane = lane;
  const char *access = use == Use::Load ? "a load" : use == Use::Store ? "a store" : "an atomic";
  auto fail = [&](cuda::Result result, const std::string &problem) {
    throw Fault{result, std::string(access) + " of " + std::to_string(bytes) + " bytes " + problem};
  };
  Space space = in.space;
  if (space == Space::Generic) {
    for (Space other : {Space::Shared, Space::Local, Space::Parameter})
      if (address - windowOf(other) < windowOf(Space::Global) / 2)
        space = other;
    address -= windowOf(space);
  }
  if (address & (bytes - 1))
    fail(cuda::MisalignedAddress, "is not aligned to its size");
  if (space == Space::Generic || space == Space::Global)
    return warp.memory.global.require(address, bytes, access);
  if (space == Space::Parameter ? use != Use::Load : space == Space::Local && use == Use::Update)
    fail(cuda::IllegalAddress, "is not allowed in local or parameter memory");
  std::span<char> memory = space == Space::Shared ? warp.memory.shared
                           : space == Space::Parameter
                               ? warp.memory.parameters
                               : std::span(warp.memory.local + lane * warp.memory.stackBytes,
                                           warp.frame + warp.function.frameBytes);
  if (address > memory.size() || bytes > memory.size() - address)
    fail(cuda::IllegalAddress, "at offset " + std::to_string(int64_t(address)) + " of " +
                                   std::to_string(memory.size()) + " bytes of " +
                                   (space == Space::Shared ? "shared" : "private") + " memory");
  return memory.data() + address;
}

/// Lanes go from last to first, since a card gives no order.
template <typename Visit>
[[gnu::always_inline]] static inline void forEachAddress(Warp &warp, const Instruction &in,
                                                         Lanes lanes, uint64_t bytes, Use use,
                                                         Visit visit) {
  const uint64_t *bases = warp[in.a];
  std::span<char> direct = in.space == Space::Shared ? warp.memory.shared
                           : in.space == Space::Parameter && use == Use::Load
                               ? warp.memory.parameters
                               : std::span<char>();
  bool mayBeGlobal = in.space <= Space::Global;
  while (lanes) {
    int lane = std::bit_width(lanes) - 1;
    lanes ^= Lanes{1} << lane;
    uint64_t address = bases[lane] + in.immediate;
    char *data = mayBeGlobal ? warp.memory.global.find(address, bytes)
                 : address < direct.size() && address + bytes <= direct.size()
                     ? direct.data() + address
                     : nullptr;
    if (!data || address & (bytes - 1)) [[unlikely]]
      data = findElsewhere(warp, in, lane, address, bytes, use);
    visit(lane, data);
  }
}

template <typename T, bool isVector>
static void load(Warp &warp, const Instruction &in, Lanes lanes) {
  int count = isVector ? in.count : 1;
  uint64_t *results[] = {warp[in.d[0]], warp[in.d[1]], warp[in.d[2]], warp[in.d[3]]};
  forEachAddress(warp, in, lanes, sizeof(T) * count, Use::Load, [&](int lane, char *data) {
    for (int index = 0; index < count; ++index)
      results[index][lane] = reinterpret_cast<volatile T *>(data)[index];
  });
}

template <typename T, bool isVector>
static void store(Warp &warp, const Instruction &in, Lanes lanes) {
  int count = isVector ? in.count : 1;
  uint64_t *values[] = {warp[in.d[0]], warp[in.d[1]], warp[in.d[2]], warp[in.d[3]]};
  forEachAddress(warp, in, lanes, sizeof(T) * count, Use::Store, [&](int lane, char *data) {
    for (int index = 0; index < count; ++index)
      reinterpret_cast<volatile T *>(data)[index] = values[index][lane];
  });
}

/// `Compute` has the old value as `a`.
template <typename Compute, bool mayTakeLock = false>
static Handler atomically(Compute) {
  return [](Warp &warp, const Instruction &in, Lanes lanes) {
    int bytes = (64 - in.spare) / 8;
    forEachAddress(warp, in, lanes, bytes, Use::Update, [&](int lane, char *data) {
      Inputs inputs{0, warp[in.b][lane], warp[in.c][lane], 0, in.spare};
      std::memcpy(&inputs.a, data, bytes);
      uint64_t value = Compute()(inputs);
      std::memcpy(data, &value, bytes);
      warp[in.d[0]][lane] = inputs.a;
      if (mayTakeLock && inputs.a == inputs.zeroExtended(value))
        warp.spinning |= Lanes{1} << lane;
    });
  };
}

static Handler atomicHandler(Statement &s) {
  Type type = s.type();
  auto swap = [](Inputs in) { return in.b; };
  auto compareAndSwap = [](Inputs in) { return in.a == in.zeroExtended(in.b) ? in.c : in.a; };
  s.has("noftz");
  switch (s.choice({"add", "exch", "cas", "and", "or", "xor", "min", "max", "inc"})) {
  case 0:
    if (!type.isFloat())
      return atomically([](Inputs in) { return in.a + in.b; });
    if (type.bits == 64)
      return atomically(
          [](Inputs in) { return bitsOf(floatIn<double>(in.a) + floatIn<double>(in.b)); });
    if (type.bits == 16)
      return atomically([](Inputs in) {
        return bitsOf(_Float16(double(floatIn<_Float16>(in.a)) + double(floatIn<_Float16>(in.b))));
      });
    if (type.kind == 'h')
      return nullptr;
    // This one alone flushes subnormal numbers.
    return atomically([](Inputs in) {
      auto flushed = [](float x) { return std::abs(x) < 0x1p-126f ? std::copysign(0.f, x) : x; };
      return bitsOf(flushed(flushed(floatIn<float>(in.a)) + flushed(floatIn<float>(in.b))));
    });
  case 1:
    return atomically<decltype(swap), true>(swap);
  case 2:
    return atomically<decltype(compareAndSwap), true>(compareAndSwap);
  case 3:
    return atomically([](Inputs in) { return in.a & in.b; });
  case 4:
    return atomically([](Inputs in) { return in.a | in.b; });
  case 5:
    return atomically([](Inputs in) { return in.a ^ in.b; });
  case 6:
    return type.isSigned()
               ? atomically([](Inputs in) {
                   return std::min(in.signExtended(in.a), in.signExtended(in.b));
                 })
               : atomically([](Inputs in) { return std::min(in.a, in.zeroExtended(in.b)); });
  case 7:
    return type.isSigned()
               ? atomically([](Inputs in) {
                   return std::max(in.signExtended(in.a), in.signExtended(in.b));
                 })
               : atomically([](Inputs in) { return std::max(in.a, in.zeroExtended(in.b)); });
  case 8:
    return atomically([](Inputs in) { return in.a >= in.zeroExtended(in.b) ? 0 : in.a + 1; });
  default:
    return nullptr;
  }
}

template <typename T>
static Handler accessHandler(bool isLoad, bool isSigned, bool isVector) {
  using Signed = std::make_signed_t<T>;
  if (!isLoad)
    return isVector ? store<T, true> : store<T, false>;
  if (isSigned)
    return load<Signed, true>;
  return isVector ? load<T, true> : load<T, false>;
}

/// One thread runs at a time, so every order and scope holds already.
static void dropOrdering(Statement &s) {
  s.choice({"volatile", "weak", "relaxed", "acquire", "release", "acq_rel", "sc"});
  s.choice({"cta", "gpu", "gl", "sys"});
}

bool decodeAccess(Statement &s) {
  if (s.opcode == "membar" || s.opcode == "fence" || s.opcode == "nanosleep")
    return dropOrdering(s), true;
  bool isLoad = s.opcode == "ld" || s.opcode == "ldu", isStore = s.opcode == "st";
  if (!isLoad && !isStore && s.opcode != "atom" && s.opcode != "red")
    return false;
  dropOrdering(s);
  s.choice({"nc", "ca", "cg", "cs"});
  size_t at = isLoad || s.opcode == "atom";
  constexpr Space spaces[] = {Space::Generic, Space::Global, Space::Global,
                              Space::Shared,  Space::Local,  Space::Parameter};
  Space space = spaces[1 + s.choice({"global", "const", "shared", "local", "param"})];
  if (space == Space::Parameter && (s[at] == Frame || !s.function.isKernel))
    space = Space::Local;

  Instruction *made;
  if (isLoad || isStore) {
    const std::vector<Register> &values = s.operand(1 - at).parts;
    size_t count = 1 << (1 + s.choice({"v2", "v4"}));
    if (values.size() != count || count * s.type().bits > 128 || s.type().bits < 8)
      s.reject();
    constexpr decltype(&accessHandler<uint8_t>) handlers[] = {
        accessHandler<uint8_t>, accessHandler<uint16_t>, accessHandler<uint32_t>,
        accessHandler<uint64_t>};
    auto choose = handlers[std::countr_zero<unsigned>(s.type().bits / 8)];
    made = &s.emit(choose(isLoad, s.type().isSigned(), count > 1), Sink, s[at]);
    std::ranges::copy(values, made->d);
    made->count = count;
  } else {
    Handler handler = atomicHandler(s);
    if (!handler || s.type().bits < 16)
      s.reject();
    made = &s.emit(handler, at ? s[0] : Sink, s[at], s[at + 1], s[at + 2]);
  }
  made->space = space;
  made->immediate = s.operand(at).offset;
  return true;
}

} // namespace refluent::gpu::sim

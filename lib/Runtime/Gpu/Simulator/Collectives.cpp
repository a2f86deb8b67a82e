// PTX's barriers, shuffles and votes. `Warp` makes sure that the lanes have all arrived.

#include "Runtime/Gpu/Simulator/Statement.h"

namespace refluent::gpu::sim {

using Flow = Instruction::Flow;

enum Shuffle { Up, Down, Butterfly, Index };
enum Vote { All, Any, Ballot };

static void shuffle(Warp &warp, const Instruction &in, Lanes lanes) {
  uint64_t results[warpSize];
  forEachLane(lanes, [&](int lane) {
    int operand = warp[in.b][lane] & 31, clamp = warp[in.c][lane] & 31;
    int segment = warp[in.c][lane] >> 8 & 31;
    int first = lane & segment, last = first | (clamp & ~segment);
    int source = in.immediate == Up          ? lane - operand
                 : in.immediate == Down      ? lane + operand
                 : in.immediate == Butterfly ? lane ^ operand
                                             : first | (operand & ~segment);
    bool isInRange = in.immediate == Up ? source >= last : source <= last;
    source = isInRange ? source : lane;
    // What comes from a lane that takes no part is undefined.
    results[lane] = (lanes & warp[in.e][lane]) >> source & 1 ? warp[in.a][source] : ~uint64_t{0};
    warp[in.d[1]][lane] = isInRange;
  });
  forEachLane(lanes, [&](int lane) { warp[in.d[0]][lane] = results[lane]; });
}

static void vote(Warp &warp, const Instruction &in, Lanes lanes) {
  Lanes ayes = 0;
  forEachLane(lanes,
              [&](int lane) { ayes |= ((warp[in.a][lane] ^ warp[in.b][lane]) & 1) << lane; });
  forEachLane(lanes, [&](int lane) {
    Lanes voters = lanes & warp[in.e][lane], own = ayes & voters;
    warp[in.d[0]][lane] = in.immediate == All   ? own == voters
                          : in.immediate == Any ? own != 0
                                                : own;
  });
}

static bool decodeBarrier(Statement &s) {
  bool isOfWarp = s.has("warp");
  s.has("aligned"), s.has("cta");
  if (!s.has("sync") || s.operands.size() != 1 || !s.function.isKernel)
    return false;
  Instruction &made = s.emit([](Warp &, const Instruction &, Lanes) {}, Sink);
  made.flow = isOfWarp ? Flow::Collective : Flow::Barrier;
  made.e = s[0];
  s.function.hasBarrier |= !isOfWarp;
  return true;
}

bool decodeCollective(Statement &s) {
  if (s.opcode == "bar" || s.opcode == "barrier")
    return decodeBarrier(s);
  if (s.opcode == "trap") {
    s.emit([](Warp &, const Instruction &, Lanes) { throw Fault{cuda::LaunchFailed, "a trap"}; });
    return true;
  }
  if (s.opcode == "activemask") {
    s.emit([](Warp &warp, const Instruction &in, Lanes lanes) {
      forEachLane(lanes, [&](int lane) { warp[in.d[0]][lane] = lanes; });
    });
    return true;
  }
  bool isShuffle = s.opcode == "shfl";
  if ((!isShuffle && s.opcode != "vote") || !s.has("sync"))
    return false;
  int mode =
      isShuffle ? s.choice({"up", "down", "bfly", "idx"}) : s.choice({"all", "any", "ballot"});
  Register negation = s.constant(s.operand(1).isNegated);
  Instruction &made = isShuffle ? s.emit(shuffle) : s.emit(vote, s[0], s[1], negation);
  made.flow = Flow::Collective;
  made.immediate = mode;
  made.e = s[isShuffle ? 4 : 2];
  if (s.operand(0).parts.size() > 1)
    made.d[1] = s.operand(0).parts[1];
  return mode >= 0;
}

} // namespace refluent::gpu::sim

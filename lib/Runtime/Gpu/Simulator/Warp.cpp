// Schedules the lanes of a warp, the warps of a block and the blocks of a grid. Warps and blocks go
// last to first, each as far as it can, so that code which relies on any order shows it.

#include "Runtime/Gpu/Simulator/Warp.h"

#include <algorithm>
#include <cstring>

namespace refluent::gpu::sim {

using Flow = Instruction::Flow;

Warp::Warp(const Function &function, int width, Memory memory, uint64_t frame)
    : function(function), memory(memory), frame(frame), width(width),
      registers(new uint64_t[size_t{function.registers} * width]) {
  std::fill_n((*this)[Zero], size_t{FirstFree} * width, 0);
  std::fill_n((*this)[Frame], width, frame);
  for (auto [value, number] : function.constants)
    std::fill_n((*this)[number], width, value);
}

void Warp::start(Lanes lanes) {
  live = lanes;
  atBarrier = spinning = gathering = 0;
  std::ranges::fill(places, 0);
}

Lanes Warp::lanesAt(uint32_t place, Lanes among) const {
  Lanes found = 0;
  forEachLane(among, [&](int lane) { found |= Lanes{places[lane] == place} << lane; });
  return found;
}

Lanes Warp::guarded(const Instruction &instruction, Lanes group) {
  const uint64_t *guard = (*this)[instruction.guard];
  Lanes holds = 0;
  for (int lane = 0; lane < width; ++lane)
    holds |= (guard[lane] & 1) << lane;
  return group & (instruction.isGuardNegated ? ~holds : holds);
}

bool Warp::hasAllMembers(const Instruction &collective, Lanes lanes) {
  Lanes wanted = 0;
  forEachLane(lanes, [&](int lane) {
    Lanes members = (*this)[collective.e][lane];
    if (!(members >> lane & 1))
      throw Fault{cuda::IllegalInstruction, "a lane is not in its own member mask"};
    wanted |= members;
  });
  return !(wanted & live & ~lanes);
}

void Warp::call(const Function::Call &call, Lanes lanes) {
  const Function &callee = *call.callee;
  uint64_t inner = frame + function.frameBytes;
  if (inner + callee.frameBytes > memory.stackBytes)
    throw Fault{cuda::HardwareStackError, "the stack has overflowed"};
  auto copy = [&](auto &to, uint64_t toFrame, auto &from, uint64_t fromFrame) {
    forEachLane(lanes, [&](int lane) {
      char *stack = memory.local + lane * memory.stackBytes;
      for (size_t i = 0; i < to.size(); ++i)
        std::memcpy(stack + toFrame + to[i].address, stack + fromFrame + from[i].address,
                    std::min(to[i].bytes, from[i].bytes));
    });
  };
  Warp warp(callee, width, memory, inner);
  std::copy((*this)[LaneId], (*this)[Scratch], warp[LaneId]);
  copy(callee.parameters, inner, call.arguments, frame);
  warp.start(lanes);
  warp.run();
  copy(call.results, frame, callee.results, inner);
}

void Warp::runTogether(Lanes group, uint32_t place, uint32_t rejoin) {
  auto leave = [&](Lanes lanes, uint32_t at) {
    forEachLane(lanes, [&](int lane) { places[lane] = at; });
    group &= ~lanes;
  };
  const Instruction *code = function.code.data();
  try {
    while (group && place < rejoin) {
      const Instruction &in = code[place];
      Lanes lanes = in.guard == Zero ? group : guarded(in, group);
      if (!lanes) {
        ++place;
        continue;
      }
      if (in.flow == Flow::Next) [[likely]] {
        in.run(*this, in, lanes);
        ++place;
        continue;
      }
      switch (in.flow) {
      case Flow::Branch:
        if (lanes == group && !(spinning & group)) {
          place = in.immediate;
          continue;
        }
        leave(lanes, in.immediate);
        return leave(group, place + 1);
      case Flow::Return:
        live &= ~lanes;
        group &= ~lanes;
        break;
      case Flow::Call:
        call(function.calls[in.immediate], lanes);
        break;
      case Flow::Barrier:
        atBarrier |= lanes;
        leave(lanes, place + 1);
        break;
      default:
        if (Lanes all = lanes | lanesAt(place, gathering); hasAllMembers(in, all)) {
          gathering &= ~all;
          group |= all;
          in.run(*this, in, all);
        } else {
          gathering |= lanes;
          leave(lanes, place);
        }
      }
      ++place;
    }
  } catch (Fault &fault) {
    fault.message += ", at line " + std::to_string(code[place].line) + " of the PTX";
    throw;
  }
  leave(group, place);
}

/// The lanes that some were waiting for may have returned instead.
void Warp::resumeCollective() {
  for (Lanes rest = gathering; rest;) {
    uint32_t place = places[std::countr_zero(rest)];
    Lanes lanes = lanesAt(place, rest);
    rest &= ~lanes;
    if (hasAllMembers(function.code[place], lanes)) {
      gathering &= ~lanes;
      return;
    }
  }
  currentLane = std::countr_zero(gathering);
  throw Fault{cuda::IllegalInstruction,
              "only some lanes of a warp reach the shuffle or vote at line " +
                  std::to_string(function.code[places[currentLane]].line) + " of the PTX"};
}

void Warp::run() {
  while (live & ~atBarrier) {
    if (!(live & ~atBarrier & ~gathering))
      resumeCollective();
    Lanes ready = live & ~atBarrier & ~gathering;
    if (!(ready & ~spinning))
      spinning = 0;
    ready &= ~spinning;
    // The lanes that are furthest behind go first, so that they catch up with the others.
    uint32_t first = UINT32_MAX, second = UINT32_MAX;
    forEachLane(ready, [&](int lane) {
      if (places[lane] != first)
        second = std::min(second, std::max(first, places[lane]));
      first = std::min(first, places[lane]);
    });
    runTogether(lanesAt(first, ready), first, second);
  }
}

namespace {
class Grid {
public:
  Grid(const Function &kernel, Shape grid, Shape block, std::span<char> parameters)
      : grid(grid), block(block), threads(block.volume()), width(std::min(threads, warpSize)),
        warpCount((threads + warpSize - 1) / warpSize), shared(kernel.sharedBytes) {
    // Without a barrier, each warp ends before the next starts.
    int resident = kernel.hasBarrier ? warpCount : 1;
    uint64_t warpBytes = kernel.stackBytes * width;
    local.assign(resident * warpBytes, poison);
    warps.reserve(resident);
    for (int index = 0; index < resident; ++index)
      warps.emplace_back(kernel, width,
                         Warp::Memory{GlobalMemory::instance(), parameters, shared,
                                      local.data() + index * warpBytes, kernel.stackBytes},
                         0);
    for (Warp &warp : warps)
      for (int lane = 0; lane < width; ++lane) {
        warp[LaneId][lane] = lane;
        set(warp, BlockSize, lane, block);
        set(warp, GridSize, lane, grid);
      }
  }

  void runBlock(uint64_t number) {
    std::ranges::fill(shared, poison);
    for (int index = warpCount - 1; index >= 0; --index) {
      Warp &warp = warps[index % warps.size()];
      int count = std::min(threads - index * warpSize, warpSize);
      Shape place = placeIn(grid, number);
      for (int lane = 0; lane < count; ++lane) {
        set(warp, ThreadId, lane, placeIn(block, index * warpSize + lane));
        set(warp, BlockId, lane, place);
      }
      warp.start(~Lanes{0} >> (warpSize - count));
      resume(warp, index, number);
    }
    while (passBarrier(number))
      for (int index = warpCount - 1; index >= 0; --index)
        resume(warps[index], index, number);
  }

private:
  static Shape placeIn(Shape shape, uint64_t number) {
    if (number < shape.x)
      return {unsigned(number), 0, 0};
    return {unsigned(number % shape.x), unsigned(number / shape.x % shape.y),
            unsigned(number / shape.x / shape.y)};
  }

  static void set(Warp &warp, Register first, int lane, Shape value) {
    warp[first][lane] = value.x;
    warp[first + 1][lane] = value.y;
    warp[first + 2][lane] = value.z;
  }

  static void resume(Warp &warp, int index, uint64_t number) {
    try {
      warp.run();
    } catch (Fault &fault) {
      fault.message += ", in thread " + std::to_string(index * warpSize + warp.currentLane) +
                       " of block " + std::to_string(number);
      throw;
    }
  }

  /// Whether any threads were waiting. Those that have returned count as having arrived.
  bool passBarrier(uint64_t number) {
    uint32_t after = 0;
    for (Warp &warp : warps) {
      forEachLane(warp.atBarrier, [&](int lane) {
        auto line = [&](uint32_t at) { return std::to_string(warp.function.code[at - 1].line); };
        if (after && after != warp.places[lane])
          throw Fault{cuda::IllegalInstruction, "the threads of block " + std::to_string(number) +
                                                    " wait at different barriers, at lines " +
                                                    line(after) + " and " +
                                                    line(warp.places[lane]) + " of the PTX"};
        after = warp.places[lane];
      });
      warp.atBarrier = 0;
    }
    return after != 0;
  }

  Shape grid, block;
  int threads, width, warpCount;
  std::vector<char> shared, local;
  std::vector<Warp> warps;
};
} // namespace

void runGrid(const Function &kernel, Shape grid, Shape block, std::span<char> parameters) {
  try {
    Grid state(kernel, grid, block, parameters);
    for (uint64_t number = grid.volume(); number-- > 0;)
      state.runBlock(number);
  } catch (Fault &fault) {
    fault.message += ", in the kernel " + kernel.name;
    throw;
  }
}

} // namespace refluent::gpu::sim

// PTX, decoded for the simulator. An instruction acts on the lanes of one warp at a time.

#ifndef REFLUENT_RUNTIME_GPU_SIMULATOR_PROGRAM_H
#define REFLUENT_RUNTIME_GPU_SIMULATOR_PROGRAM_H

#include "Runtime/Gpu/Driver.h"

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <vector>

namespace refluent::gpu::sim {

/// What real hardware, or its driver, would refuse or leave undefined.
struct Fault {
  cuda::Result result;
  std::string message;
};

constexpr int warpSize = 32;
using Lanes = uint32_t;

/// Each holds 64 bits for each lane. The bits above an instruction's type mean nothing, and a
/// predicate is the lowest bit. Constants have registers too.
using Register = uint32_t;

enum FixedRegister : Register {
  /// Always 0.
  Zero,
  /// Takes results that nothing reads.
  Sink,
  /// Where the function's variables start in local memory.
  Frame,
  Carry,
  LaneId,
  /// These four have x, y and z.
  ThreadId,
  BlockSize = ThreadId + 3,
  BlockId = BlockSize + 3,
  GridSize = BlockId + 3,
  /// For the steps of one PTX instruction.
  Scratch = GridSize + 3,
  FirstFree = Scratch + 8,
};

enum class Space : uint8_t { Generic, Global, Shared, Local, Parameter };

/// Where a space lies among generic addresses. No such address is valid on the host.
constexpr uint64_t windowOf(Space space) { return uint64_t{static_cast<uint8_t>(space)} << 57; }

struct Warp;
struct Instruction;
using Handler = void (*)(Warp &, const Instruction &, Lanes);

struct Instruction {
  enum class Flow : uint8_t { Next, Branch, Return, Call, Barrier, Collective };

  Handler run = nullptr;
  Flow flow = Flow::Next;
  /// 64 less the bits of the type, and of a conversion's source.
  uint8_t spare = 0, sourceSpare = 0;
  bool isGuardNegated = false;
  Space space = Space::Generic;
  /// How many of `d` a vector access uses.
  uint8_t count = 1;
  /// `Zero` if it has none.
  Register guard = Zero;
  /// Results, or what a store writes.
  Register d[4] = {Sink, Sink, Sink, Sink};
  /// A collective has its member mask in `e`.
  Register a = Zero, b = Zero, c = Zero, e = Zero;
  /// An offset, a branch's target, a call's number, or the handler's own option.
  int64_t immediate = 0;
  int line = 0;
};

struct Variable {
  Space space;
  /// For a local one, from the frame.
  uint64_t address, bytes;
};

struct Function {
  struct Call {
    const Function *callee;
    std::vector<Variable> arguments, results;
  };

  std::string name;
  bool isKernel = false, isDefined = false, hasBarrier = false;
  std::vector<Variable> parameters, results;
  std::vector<Instruction> code;
  std::vector<Call> calls;
  std::map<uint64_t, Register> constants;
  Register registers = FirstFree;
  uint64_t parameterBytes = 0, sharedBytes = 0, frameBytes = 0;
  /// With the frames of all that it calls.
  uint64_t stackBytes = 0;
  uint64_t mostThreads = 1024;
};

struct Program {
  /// Throws a `Fault` for PTX that is wrong, or that the simulator does not know.
  explicit Program(std::string_view ptx);

  /// Frees a variable in global memory.
  struct Release {
    void operator()(void *address) const;
  };

  std::map<std::string, Function, std::less<>> functions;
  std::vector<std::unique_ptr<void, Release>> globals;
};

struct Shape {
  unsigned x, y, z;
  uint64_t volume() const { return uint64_t{x} * y * z; }
};

/// Runs every thread to its end, or throws a `Fault`.
void runGrid(const Function &kernel, Shape grid, Shape block, std::span<char> parameters);

} // namespace refluent::gpu::sim

#endif // REFLUENT_RUNTIME_GPU_SIMULATOR_PROGRAM_H

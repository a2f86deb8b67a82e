// One PTX instruction as it was written, on its way to becoming `Instruction`s.

#ifndef REFLUENT_RUNTIME_GPU_SIMULATOR_STATEMENT_H
#define REFLUENT_RUNTIME_GPU_SIMULATOR_STATEMENT_H

#include "Runtime/Gpu/Simulator/Warp.h"

#include <algorithm>
#include <string_view>

namespace refluent::gpu::sim {

struct Type {
  /// b, u, s or f, as PTX writes them; p for a predicate; h for two halves.
  char kind;
  int bits;

  static std::optional<Type> named(std::string_view name);
  bool isFloat() const { return kind == 'f' || kind == 'h'; }
  bool isSigned() const { return kind == 's'; }
};

struct Statement {
  struct Operand {
    /// Several for a vector, or for a pair of results.
    std::vector<Register> parts;
    /// To be added, for an address.
    int64_t offset = 0;
    bool isNegated = false;
  };

  /// Says whether it has this modifier. One that no decoder asks about makes the statement invalid.
  bool has(std::string_view modifier) { return std::erase(modifiers, modifier) != 0; }

  /// The position of the first of these that it has, or -1.
  int choice(std::initializer_list<std::string_view> options) {
    auto found = std::ranges::find_if(options, [&](auto option) { return has(option); });
    return found == options.end() ? -1 : found - options.begin();
  }

  [[noreturn]] void reject() const {
    throw Fault{cuda::InvalidPtx, "the simulator does not know `" + std::string(text) + "`"};
  }

  Type type(size_t position = 0) const {
    if (position >= types.size())
      reject();
    return types[position];
  }

  const Operand &operand(size_t position) const {
    if (position >= operands.size())
      reject();
    return operands[position];
  }

  /// `Zero` past the last.
  Register operator[](size_t position) const {
    return position < operands.size() ? operands[position].parts.front() : Zero;
  }

  Register constant(uint64_t value);

  /// The reference lasts until the next is emitted.
  Instruction &emit(Handler run, Register d, Register a = Zero, Register b = Zero,
                    Register c = Zero);

  /// With the operands as they stand.
  Instruction &emit(Handler run) {
    Instruction &made = emit(run, (*this)[0], (*this)[1], (*this)[2], (*this)[3]);
    made.e = (*this)[4];
    return made;
  }

  Function &function;
  /// Has the guard and the line.
  Instruction pattern;
  std::string_view text, opcode;
  std::vector<std::string_view> modifiers;
  std::vector<Type> types;
  std::vector<Operand> operands;
};

// Each emits the statement if it is of its kind, and says whether it was.
bool decodeMove(Statement &statement);
bool decodeInteger(Statement &statement);
bool decodeFloat(Statement &statement);
bool decodeConversion(Statement &statement);
bool decodeAccess(Statement &statement);
bool decodeCollective(Statement &statement);

/// Finishes a `setp` whose plain comparison `compare` makes of these registers.
void emitComparison(Statement &statement, Handler compare, Register a, Register b, int64_t option);

// Floats as registers hold them.
template <typename T>
T floatIn(uint64_t bits) {
  if constexpr (sizeof(T) == 8)
    return std::bit_cast<T>(bits);
  else if constexpr (sizeof(T) == 4)
    return std::bit_cast<T>(static_cast<uint32_t>(bits));
  else
    return std::bit_cast<T>(static_cast<uint16_t>(bits));
}
inline uint64_t bitsOf(double value) { return std::bit_cast<uint64_t>(value); }
inline uint64_t bitsOf(float value) { return std::bit_cast<uint32_t>(value); }
inline uint64_t bitsOf(_Float16 value) { return std::bit_cast<uint16_t>(value); }

} // namespace refluent::gpu::sim

#endif // REFLUENT_RUNTIME_GPU_SIMULATOR_STATEMENT_H

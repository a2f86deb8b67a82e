// Turns the operands that compiled code hands back into Python objects.

#ifndef REFLUENT_BINDINGS_PAYLOAD_H
#define REFLUENT_BINDINGS_PAYLOAD_H

#include "Bindings/Bindings.h"
#include "Runtime/Call.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/DenseMap.h"

#include <memory>

namespace refluent {

class Downloads;

using Operands = llvm::SmallVector<Operand, 8>;

Operands readOperands(Words words);

/// Raises `IndexError` if there is none.
const Operand &operandAt(llvm::ArrayRef<Operand> operands, int64_t position);

/// An object that owns a block. It raises `MemoryError` for null.
nb::object storageOf(Block *block);

/// As `Payload.scalar`.
nb::object boxScalar(const Operand &operand, nb::handle kind);

/// Makes the arrays of one exit or host call, so that they share memory as their operands do.
class Boxer {
public:
  enum class Arrays { Shared, Copied };

  /// `inputs` are the arrays that the call was given. A call on a device has `downloads`.
  Boxer(Call &call, llvm::ArrayRef<nb::handle> inputs, llvm::ArrayRef<Operand> operands,
        Arrays arrays, Downloads *downloads)
      : call(call), inputs(inputs), operands(operands), arrays(arrays), downloads(downloads) {}
  Boxer(const Boxer &) = delete;
  ~Boxer();

  /// As `Payload.array`.
  nb::object array(Operand operand, nb::handle dtype, bool isWriteable, bool isWhole,
                   bool isResident = false);

  /// A `Payload` of all the operands, which expires with this.
  nb::object payload();

  Call &call;

private:
  /// An object that keeps memory alive, and how far that memory is from where the code had it.
  struct Owner {
    nb::object object;
    intptr_t displacement = 0;
    /// For a copy, the addresses that it was made from.
    std::optional<std::pair<intptr_t, intptr_t>> copied;
  };

  nb::handle findInput(const Operand &operand, nb::handle dtype) const;
  /// Whether a device's operand lies in memory that can outlast the call.
  bool canStay(const Operand &operand, nb::handle dtype);
  const Owner &ownerOf(const Operand &operand);
  Owner copyOut(const Operand &operand) const;

  llvm::ArrayRef<nb::handle> inputs;
  llvm::ArrayRef<Operand> operands;
  Arrays arrays;
  Downloads *downloads;
  /// By base.
  llvm::SmallDenseMap<void *, Owner, 8> owners;
  /// By data.
  llvm::SmallDenseMap<void *, llvm::SmallVector<nb::object, 1>, 8> wholes;
  /// What payloads reach this through, so that they can be cut off.
  std::shared_ptr<Boxer *> link;
};

} // namespace refluent

#endif // REFLUENT_BINDINGS_PAYLOAD_H

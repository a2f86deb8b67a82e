// The copies between NumPy's arrays and a GPU that one call needs.

#ifndef REFLUENT_BINDINGS_TRANSFERS_H
#define REFLUENT_BINDINGS_TRANSFERS_H

#include "Bindings/Bindings.h"
#include "Runtime/Call.h"
#include "Runtime/Extent.h"

#include "llvm/ADT/ArrayRef.h"

#include <unordered_map>

namespace refluent {

namespace gpu {
class Device;
}

/// The device's copies of a call's NumPy inputs. Those that overlap share one, so that every
/// array keeps its strides and its distance from the others.
class Uploads {
public:
  explicit Uploads(gpu::Device &device) : device(device) {}
  Uploads(const Uploads &) = delete;
  ~Uploads();

  /// Points the operands at copies. `arrays` are the objects of those that are arrays.
  void send(Words operands, llvm::ArrayRef<nb::handle> arrays, llvm::ArrayRef<int64_t> written);
  /// Brings back the inputs that may have been written, the first time. It needs the GIL.
  void writeBack();
  /// The operand as a view of the input that it is in the copy of, if there is one.
  std::optional<Operand> original(Operand operand) const;

  bool isEmpty() const { return inputs.empty(); }

  gpu::Device &device;

private:
  struct Input {
    nb::handle array;
    Extent extent;
    /// Its operand.
    int64_t *words;
    bool isWritten;
    /// From the host's addresses to the device's.
    intptr_t displacement = 0;
  };

  std::vector<Input> inputs;
  std::vector<Block *> copies;
};

/// The host's copies of the arrays in one payload. Views of one allocation share one.
class Downloads {
public:
  /// Snapshots share memory with nothing.
  Downloads(const Uploads &uploads, Host &host, bool areSnapshots)
      : uploads(uploads), staging(host), areSnapshots(areSnapshots) {}

  /// The same operand in the host's memory.
  Operand fetch(Operand operand);

  const Uploads &uploads;
  /// Owns the copies.
  Call staging;

private:
  /// `whole` is the device memory that `data` has room for.
  struct Mirror {
    char *data = nullptr;
    Extent whole{}, fetched{};
  };

  bool areSnapshots;
  /// By base.
  std::unordered_map<void *, Mirror> mirrors;
};

} // namespace refluent

#endif // REFLUENT_BINDINGS_TRANSFERS_H

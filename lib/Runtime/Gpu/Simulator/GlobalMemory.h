// The simulated card's memory. An address names an allocation and an offset in it, so every access
// can be checked, and the host cannot use one by mistake.

#ifndef REFLUENT_RUNTIME_GPU_SIMULATOR_GLOBALMEMORY_H
#define REFLUENT_RUNTIME_GPU_SIMULATOR_GLOBALMEMORY_H

#include "Runtime/Gpu/Simulator/Program.h"

#include <deque>
#include <mutex>

namespace refluent::gpu::sim {

/// What undefined memory holds: NaN as a float, and -1 as an integer.
constexpr char poison = static_cast<char>(0xff);

class GlobalMemory {
public:
  /// Pages are taken from the host only when they are touched.
  static constexpr uint64_t totalBytes = uint64_t{8} << 30;

  static GlobalMemory &instance();

  /// 0 if there is not enough.
  Address allocate(uint64_t bytes);
  bool free(Address address);
  /// As `Driver::limit`.
  void limit(Address address, uint64_t bytes);
  uint64_t freeBytes();

  /// Null unless all these bytes may be used.
  char *find(Address address, uint64_t bytes) const {
    uint64_t number = (address - windowOf(Space::Global)) >> offsetBits;
    if (number >= slotCount)
      return nullptr;
    uint64_t offset = address & ((uint64_t{1} << offsetBits) - 1);
    const Slot &slot = slots[number];
    return bytes <= slot.limit && offset <= slot.limit - bytes ? slot.data + offset : nullptr;
  }

  /// As `find`, but throws a `Fault`.
  char *require(Address address, uint64_t bytes, const char *access) const;

private:
  static constexpr int offsetBits = 36;
  static constexpr uint64_t slotCount = 1 << 20;

  struct Slot {
    char *data;
    uint64_t limit, capacity;
  };

  GlobalMemory();
  Slot *slotAt(Address address) const;

  /// They never move, so running kernels need no lock.
  Slot *slots;
  std::mutex mutex;
  uint64_t usedBytes = 0, usedSlots = 0;
  std::deque<uint64_t> freed;
};

} // namespace refluent::gpu::sim

#endif // REFLUENT_RUNTIME_GPU_SIMULATOR_GLOBALMEMORY_H

#include "Runtime/Gpu/Simulator/GlobalMemory.h"

#include <cstdlib>
#include <cstring>
#include <sys/mman.h>

namespace refluent::gpu::sim {

/// Larger allocations are mapped, and only this much of one is poisoned.
constexpr uint64_t smallBytes = 4 << 20;

GlobalMemory &GlobalMemory::instance() {
  static auto *memory = new GlobalMemory;
  return *memory;
}

GlobalMemory::GlobalMemory() : slots(static_cast<Slot *>(std::calloc(slotCount, sizeof(Slot)))) {
  if (!slots)
    throw std::bad_alloc();
}

GlobalMemory::Slot *GlobalMemory::slotAt(Address address) const {
  uint64_t number = (address - windowOf(Space::Global)) >> offsetBits;
  return number < slotCount && slots[number].data ? &slots[number] : nullptr;
}

Address GlobalMemory::allocate(uint64_t bytes) {
  std::lock_guard lock(mutex);
  if (bytes > totalBytes - usedBytes || (usedSlots == slotCount && freed.empty()))
    return 0;
  void *data = bytes <= smallBytes ? std::malloc(std::max<uint64_t>(bytes, 1))
                                   : mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (!data || data == MAP_FAILED)
    return 0;
  // Addresses are reused as late as possible, so that stale ones are caught.
  uint64_t number = usedSlots < slotCount ? usedSlots++ : freed.front();
  if (!freed.empty() && number == freed.front())
    freed.pop_front();
  slots[number] = {static_cast<char *>(data), bytes, bytes};
  usedBytes += bytes;
  std::memset(data, poison, std::min(bytes, smallBytes));
  return windowOf(Space::Global) + (number << offsetBits);
}

bool GlobalMemory::free(Address address) {
  std::lock_guard lock(mutex);
  Slot *slot = slotAt(address);
  if (!slot || address % (uint64_t{1} << offsetBits))
    return false;
  if (slot->capacity <= smallBytes)
    std::free(slot->data);
  else
    munmap(slot->data, slot->capacity);
  usedBytes -= slot->capacity;
  *slot = {};
  freed.push_back(slot - slots);
  return true;
}

void GlobalMemory::limit(Address address, uint64_t bytes) {
  Slot *slot = slotAt(address);
  if (!slot || bytes > slot->capacity)
    throw Fault{cuda::InvalidValue, "memory is reused that is not allocated"};
  slot->limit = bytes;
  std::memset(slot->data, poison, std::min(bytes, smallBytes));
  if (!bytes && slot->capacity > 4 * smallBytes)
    madvise(slot->data, slot->capacity, MADV_DONTNEED);
}

uint64_t GlobalMemory::freeBytes() {
  std::lock_guard lock(mutex);
  return totalBytes - usedBytes;
}

char *GlobalMemory::require(Address address, uint64_t bytes, const char *access) const {
  if (char *data = find(address, bytes))
    return data;
  std::string what = std::string(access) + " of " + std::to_string(bytes) + " bytes ";
  const Slot *slot = slotAt(address);
  if (address < windowOf(Space::Global) / 2)
    what += address < 4096 ? "at a null address" : "at a host address";
  else if (!slot || !slot->limit)
    what += "outside every live allocation";
  else
    what += "at offset " + std::to_string(address % (uint64_t{1} << offsetBits)) +
            " of an allocation of " + std::to_string(slot->limit);
  throw Fault{cuda::IllegalAddress, what};
}

void Program::Release::operator()(void *address) const {
  GlobalMemory::instance().free(addressOf(address));
}

} // namespace refluent::gpu::sim

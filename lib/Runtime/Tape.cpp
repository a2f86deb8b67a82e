#include "Runtime/Tape.h"

#include "Runtime/Memory.h"

#include <cstring>
#include <mutex>
#include <utility>

namespace refluent {

Tape::Tape(int64_t rowElements, int64_t elementBytes, bool isZeroed)
    : rowElements(rowElements), elementBytes(elementBytes), isZeroed(isZeroed) {
  std::ranges::fill(origins, absent);
}

int64_t Tape::grow(uint64_t index) {
  uint64_t rowBytes, bytes;
  if (__builtin_mul_overflow(rowElements, elementBytes, &rowBytes))
    return absent;
  uint64_t mask = firstChunkMask(rowBytes);
  uint64_t first = index > mask ? std::bit_floor(index) : 0, rows = std::max(first, mask + 1);
  Block *chunk = __builtin_mul_overflow(rows, rowBytes, &bytes) ? nullptr : acquireBlock(bytes);
  if (!chunk)
    return absent;
  if (isZeroed)
    std::memset(chunk->data(), 0, bytes);

  static std::mutex mutex;
  std::lock_guard lock(mutex);
  int64_t &origin = origins[std::countl_zero(index | mask)];
  if (origin != absent) {
    releaseBlock(chunk);
    return origin;
  }
  chunk->owned = std::exchange(Block::of(this)->owned, chunk);
  int64_t distance = reinterpret_cast<intptr_t>(chunk->data()) - reinterpret_cast<intptr_t>(this);
  __atomic_store_n(&origin, distance / elementBytes - first * rowElements, __ATOMIC_RELEASE);
  return origin;
}

} // namespace refluent

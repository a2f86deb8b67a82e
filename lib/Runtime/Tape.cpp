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

std::optional<Tape::Chunk> Tape::chunkFor(uint64_t index) const {
  uint64_t rowBytes, bytes;
  if (__builtin_mul_overflow(rowElements, elementBytes, &rowBytes))
    return std::nullopt;
  uint64_t mask = firstChunkMask(rowBytes);
  uint64_t first = index > mask ? std::bit_floor(index) : 0, rows = std::max(first, mask + 1);
  if (__builtin_mul_overflow(rows, rowBytes, &bytes))
    return std::nullopt;
  return Chunk{std::countl_zero(index | mask), first, bytes};
}

int64_t Tape::originOf(Chunk chunk, const void *data, const void *table) const {
  int64_t distance = reinterpret_cast<intptr_t>(data) - reinterpret_cast<intptr_t>(table);
  return distance / elementBytes - chunk.firstRow * rowElements;
}

int64_t Tape::grow(uint64_t index) {
  std::optional<Chunk> place = chunkFor(index);
  Block *chunk = place ? acquireBlock(place->bytes) : nullptr;
  if (!chunk)
    return absent;
  if (isZeroed)
    std::memset(chunk->data(), 0, place->bytes);

  static std::mutex mutex;
  std::lock_guard lock(mutex);
  int64_t &origin = origins[place->number];
  if (origin != absent) {
    releaseBlock(chunk);
    return origin;
  }
  chunk->owned = std::exchange(Block::of(this)->owned, chunk);
  __atomic_store_n(&origin, originOf(*place, chunk->data(), this), __ATOMIC_RELEASE);
  return origin;
}

} // namespace refluent

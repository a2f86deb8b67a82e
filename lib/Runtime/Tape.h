// Storage that grows by rows, none of which ever moves.
//
// Rows lie in chunks that double in size. The tape's own block is a table of them, and owns them.
// Compiled code sees a row as a view of that block at a far offset, so whatever keeps a view's
// base alive keeps a row alive too.

#ifndef REFLUENT_RUNTIME_TAPE_H
#define REFLUENT_RUNTIME_TAPE_H

#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>
#include <optional>

namespace refluent {

struct Tape {
  static constexpr int64_t absent = std::numeric_limits<int64_t>::min();

  /// A row's chunk is the number of leading zeros in its index, once these bits are set.
  static constexpr uint64_t firstChunkMask(uint64_t rowBytes) {
    constexpr uint64_t firstChunkBytes = 4 << 10;
    return std::bit_floor(
               std::max<uint64_t>(firstChunkBytes / std::max<uint64_t>(rowBytes, 1), 1)) -
           1;
  }

  Tape(int64_t rowElements, int64_t elementBytes, bool isZeroed);

  struct Chunk {
    /// Its place among the origins.
    int number;
    uint64_t firstRow, bytes;
  };

  /// The chunk that a row lies in, unless it would be too large to exist.
  std::optional<Chunk> chunkFor(uint64_t index) const;
  int64_t originOf(Chunk chunk, const void *data, const void *table) const;

  /// Makes the chunk for a row, and gives its origin. That is `absent` if memory has run out.
  int64_t grow(uint64_t index);

  /// For each chunk, where row 0 would be if the chunk reached back to it, in elements from here.
  int64_t origins[65];
  int64_t rowElements, elementBytes;
  bool isZeroed;
};

} // namespace refluent

#endif // REFLUENT_RUNTIME_TAPE_H

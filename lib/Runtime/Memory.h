// Blocks of memory for arrays. Each thread keeps those it freed last, so that a steady loop or a
// repeated call neither calls `malloc` nor takes page faults.

#ifndef REFLUENT_RUNTIME_MEMORY_H
#define REFLUENT_RUNTIME_MEMORY_H

#include <cstdint>

namespace refluent {

constexpr int blockAlignment = 64;

/// The header that lies just before a block's data.
struct alignas(blockAlignment) Block {
  uint64_t capacity;
  int sizeClass;
  /// Whether this is a `RemoteBlock`.
  bool isRemote = false;
  /// A block that is released with this one.
  Block *owned = nullptr;

  // The rest is for whoever holds the block.
  Block *older = nullptr, *newer = nullptr;
  /// How many blocks the call had allocated before this one.
  int64_t serial = 0;
  /// How many fields of lists are views of it.
  int64_t holders = 0;
  bool wasEverHeld = false;

  void *data();
  static Block *of(void *data) { return static_cast<Block *>(data) - 1; }
};

/// Memory that the host cannot reach, so that headers are kept apart from their data.
class RemoteHeap {
public:
  /// Null if there is not enough memory.
  virtual Block *acquire(uint64_t bytes) = 0;
  virtual void release(Block *block) noexcept = 0;
  /// The block in use whose data starts here, or null.
  virtual Block *find(void *data) = 0;

protected:
  ~RemoteHeap() = default;
};

struct RemoteBlock : Block {
  RemoteHeap *heap;
  void *address;
  /// How many were asked for.
  uint64_t bytes;
};

inline void *Block::data() {
  return isRemote ? static_cast<RemoteBlock *>(this)->address : this + 1;
}

/// Null if there is not enough memory.
Block *acquireBlock(uint64_t bytes);

/// Any thread may release a block.
void releaseBlock(Block *block);

} // namespace refluent

#endif // REFLUENT_RUNTIME_MEMORY_H

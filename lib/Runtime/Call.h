// One run of a compiled function, and all that it owns.

#ifndef REFLUENT_RUNTIME_CALL_H
#define REFLUENT_RUNTIME_CALL_H

#include "Runtime/Memory.h"
#include "Runtime/Operand.h"
#include "Runtime/Services.h"

#include <mutex>
#include <optional>
#include <span>
#include <unordered_set>
#include <vector>

namespace refluent {

/// A run of whole operands.
using Words = std::span<int64_t>;

template <typename Visit>
void forEachOperand(Words words, Visit visit) {
  for (int64_t *next = words.data(), *end = next + words.size(); next < end;)
    visit(readOperand(next));
}

/// Whoever made the call. Its methods run on the calling thread while the compiled code waits, so
/// a payload is valid even if it points into that code's stack. They return whether they succeeded.
class Host {
public:
  virtual bool onExit(Call &call, int64_t site, Words payload) = 0;
  virtual bool onHost(Call &call, int64_t site, Words payload) = 0;
  virtual bool onPoll() = 0;

protected:
  ~Host() = default;
};

/// The tasks of a parallel loop may allocate and free. All else is for the calling thread.
class Call {
public:
  explicit Call(Host &host) : host(host) {}
  /// For some lanes of `parent`, which waits meanwhile. They can read its lists.
  Call(Host &host, Call &parent)
      : host(host), parent(&parent), inheritedLists(parent.inheritedLists + parent.lists.size()) {}
  Call(const Call &) = delete;
  virtual ~Call();

  /// May throw `std::bad_alloc`.
  Status serve(Service service, Words words, int64_t resultWords);
  Status poll();

  void *allocate(uint64_t bytes);
  void free(void *memory);

  /// Hands over the block whose data starts at `base`, or null if the call has no such block.
  Block *disown(void *base);

  /// The fields of an item, which stay valid until the list next changes.
  std::optional<Words> item(int64_t list, int64_t index);

  Host &host;

protected:
  /// For code whose arrays are in `heap`.
  Call(Host &host, RemoteHeap &heap) : host(host), heap(&heap) {}

  /// With a remote heap, this comes before each service that the host can see the effect of.
  virtual Status settle() { return Running; }
  virtual Block *acquire(uint64_t bytes) { return acquireBlock(bytes); }

private:
  struct List {
    struct Item {
      size_t start, length;
    };
    std::vector<Item> items;
    std::vector<int64_t> words;
  };

  void sweep(int64_t mark, Words kept);
  List *findList(int64_t handle);
  Status setItem(int64_t list, int64_t index, Words fields);
  Status clear(int64_t list);

  Block *blockOf(void *base) { return heap ? heap->find(base) : Block::of(base); }
  Block *findLoose(void *base);
  /// Looks for its place from `newer` on, if that is given.
  void link(Block *block, Block *newer = nullptr);
  void unlink(Block *block);
  void hold(void *base);
  /// Whether that was the last hold on a block, which the caller must then link.
  bool letGo(void *base);

  RemoteHeap *heap = nullptr;
  Call *parent = nullptr;
  /// The handles up to this one name the lists of parents.
  int64_t inheritedLists = 0;
  std::mutex allocationMutex;
  int64_t allocations = 0;
  /// The blocks that no list holds are loose. They form a chain in order of allocation.
  Block *newestLoose = nullptr;
  /// The data of the others. They are kept apart so that sweeps need not pass over them.
  std::unordered_set<void *> held;
  /// Bases that lists have held and that are no blocks, so that each is searched for only once.
  std::unordered_set<void *> foreign;
  std::vector<List> lists;
  int64_t nextPollMilliseconds = 0;
};

} // namespace refluent

#endif // REFLUENT_RUNTIME_CALL_H

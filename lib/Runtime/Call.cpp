#include "Runtime/Call.h"

#include <algorithm>
#include <ctime>
#include <utility>

namespace refluent {

static constexpr int64_t pollIntervalMilliseconds = 50;

Call::~Call() {
  while (Block *block = newestLoose) {
    newestLoose = block->older;
    releaseBlock(block);
  }
  for (void *base : held)
    releaseBlock(blockOf(base));
}

/// Removes the leading operand, which is a 64-bit scalar.
static int64_t takeInteger(Words &words) {
  int64_t value = words[1];
  words = words.subspan(operandWords(0));
  return value;
}

static Status giveInteger(int64_t *results, int64_t value) {
  results[0] = operandHeader(Element::I64, 0, false);
  results[1] = value;
  return Running;
}

Status Call::serve(Service service, Words words, int64_t resultWords) {
  int64_t *results = words.data();
  if (heap && (service == Service::Exit || service == Service::Host ||
               service == Service::ListSet || service == Service::ListClear))
    if (Status status = settle())
      return status;
  switch (service) {
  case Service::Exit: {
    int64_t site = takeInteger(words);
    return host.onExit(*this, site, words) ? Exited : HostFailed;
  }
  case Service::Host: {
    int64_t site = takeInteger(words);
    return host.onHost(*this, site, words) ? Running : HostFailed;
  }
  case Service::Poll:
    return poll();
  case Service::Mark:
    return giveInteger(results, allocations);
  case Service::Sweep: {
    int64_t mark = takeInteger(words);
    sweep(mark, words);
    return Running;
  }
  case Service::ListNew:
    lists.emplace_back();
    return giveInteger(results, inheritedLists + lists.size());
  case Service::ListSet: {
    int64_t list = takeInteger(words), index = takeInteger(words);
    return setItem(list, index, words);
  }
  case Service::ListGet: {
    int64_t list = takeInteger(words), index = takeInteger(words);
    std::optional<Words> fields = item(list, index);
    if (!fields || std::ssize(*fields) < resultWords)
      return BadRequest;
    std::copy_n(fields->data(), resultWords, results);
    return Running;
  }
  case Service::ListClear:
    return clear(takeInteger(words));
  case Service::Tape:
  case Service::Slot:
    break;
  }
  return BadRequest;
}

static int64_t coarseMilliseconds() {
  timespec now;
#ifdef CLOCK_MONOTONIC_COARSE
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
#else
  clock_gettime(CLOCK_MONOTONIC, &now);
#endif
  return now.tv_sec * 1000 + now.tv_nsec / 1'000'000;
}

Status Call::poll() {
  if (parent)
    return host.onPoll() ? Running : HostFailed;
  if (coarseMilliseconds() < nextPollMilliseconds)
    return Running;
  // After a kernel has failed, only this may end a loop that reads nothing back.
  if (Status status = nextPollMilliseconds ? settle() : Running)
    return status;
  // The first poll only starts the clock, so that a short call never disturbs the host.
  bool mayContinue = nextPollMilliseconds == 0 || host.onPoll();
  nextPollMilliseconds = coarseMilliseconds() + pollIntervalMilliseconds;
  return mayContinue ? Running : HostFailed;
}

void *Call::allocate(uint64_t bytes) {
  Block *block = acquire(bytes);
  if (!block)
    return nullptr;
  std::lock_guard lock(allocationMutex);
  block->serial = allocations++;
  link(block);
  return block->data();
}

void Call::free(void *memory) {
  // A view that was fetched from a list may still be in use after its item has been replaced.
  Block *block = memory ? blockOf(memory) : nullptr;
  if (!block || block->wasEverHeld)
    return;
  {
    std::lock_guard lock(allocationMutex);
    unlink(block);
  }
  releaseBlock(block);
}

void Call::sweep(int64_t mark, Words kept) {
  for (Block *block = newestLoose, *older; block && block->serial >= mark; block = older) {
    older = block->older;
    bool isKept = false;
    forEachOperand(kept, [&](Operand array) { isKept |= array.base == block->data(); });
    if (!isKept) {
      unlink(block);
      releaseBlock(block);
    }
  }
}

Block *Call::disown(void *base) {
  if (held.erase(base))
    return blockOf(base);
  Block *block = findLoose(base);
  if (block)
    unlink(block);
  return block || !parent ? block : parent->disown(base);
}

/// Handles start at 1, so that an undefined one, which is 0, names no list.
Call::List *Call::findList(int64_t handle) {
  handle -= inheritedLists;
  return handle >= 1 && handle <= std::ssize(lists) ? &lists[handle - 1] : nullptr;
}

std::optional<Words> Call::item(int64_t handle, int64_t index) {
  if (parent && handle <= inheritedLists)
    return parent->item(handle, index);
  List *list = findList(handle);
  if (!list || index < 0 || index >= std::ssize(list->items))
    return std::nullopt;
  return Words(list->words).subspan(list->items[index].start, list->items[index].length);
}

Status Call::setItem(int64_t handle, int64_t index, Words fields) {
  List *list = findList(handle);
  if (!list || index < 0 || index > std::ssize(list->items))
    return BadRequest;
  if (index == std::ssize(list->items))
    list->items.push_back({0, 0});
  forEachOperand(fields, [&](Operand field) { hold(field.base); });
  forEachOperand(*item(handle, index), [&](Operand field) {
    if (letGo(field.base))
      link(blockOf(field.base));
  });
  List::Item &place = list->items[index];
  if (fields.size() > place.length) {
    place.start = list->words.size();
    list->words.insert(list->words.end(), fields.begin(), fields.end());
  } else {
    std::ranges::copy(fields, list->words.begin() + place.start);
  }
  place.length = fields.size();
  return Running;
}

Status Call::clear(int64_t handle) {
  List *list = findList(handle);
  if (!list)
    return BadRequest;
  std::vector<Block *> released;
  for (int64_t index = 0; index < std::ssize(list->items); ++index)
    forEachOperand(*item(handle, index), [&](Operand field) {
      if (letGo(field.base))
        released.push_back(blockOf(field.base));
    });
  *list = {};
  // Newest first, they all find their places in one pass along the chain.
  std::ranges::sort(released, std::greater(), &Block::serial);
  Block *newer = nullptr;
  for (Block *block : released)
    link(block, std::exchange(newer, block));
  return Running;
}

void Call::hold(void *base) {
  if (!base)
    return;
  if (!held.contains(base)) {
    Block *block = foreign.contains(base) ? nullptr : findLoose(base);
    if (!block) {
      foreign.insert(base);
      return;
    }
    held.insert(base);
    unlink(block);
    block->wasEverHeld = true;
  }
  ++blockOf(base)->holders;
}

bool Call::letGo(void *base) {
  return base && held.contains(base) && --blockOf(base)->holders == 0 && held.erase(base);
}

/// A base may also be that of an argument, a constant or a buffer on the stack.
Block *Call::findLoose(void *base) {
  Block *block = newestLoose;
  while (block && block->data() != base)
    block = block->older;
  return block;
}

void Call::link(Block *block, Block *newer) {
  block->newer = newer;
  block->older = newer ? newer->older : newestLoose;
  while (block->older && block->older->serial > block->serial) {
    block->newer = block->older;
    block->older = block->older->older;
  }
  (block->newer ? block->newer->older : newestLoose) = block;
  if (block->older)
    block->older->newer = block;
}

void Call::unlink(Block *block) {
  (block->newer ? block->newer->older : newestLoose) = block->older;
  if (block->older)
    block->older->newer = block->newer;
}

} // namespace refluent

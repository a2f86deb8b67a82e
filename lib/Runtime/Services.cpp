#include "Runtime/Services.h"

#include "Runtime/Call.h"
#include "Runtime/Routines.h"
#include "Runtime/Threads.h"

#include <new>
#include <stdexcept>

using namespace refluent;

static constexpr int maximumRoutineOperands = 16;

/// No exception can pass through compiled code.
template <typename Body>
static Status unlessOutOfMemory(Body body) {
  try {
    return body();
  } catch (const std::bad_alloc &) {
    return OutOfMemory;
  } catch (const std::length_error &) {
    return OutOfMemory;
  }
}

Status refluent_service(Call *call, Service service, int64_t *words, int64_t wordCount,
                        int64_t resultWords) {
  return unlessOutOfMemory(
      [&] { return call->serve(service, Words(words, wordCount), resultWords); });
}

Status refluent_fail(Call *call, int64_t *words, int64_t wordCount) {
  return refluent_service(call, Service::Exit, words, wordCount, 0);
}

Status refluent_routine(const char *name, int64_t *words, int64_t wordCount) {
  Routine routine = findRoutine(name);
  Operand operands[maximumRoutineOperands];
  int64_t *end = words + wordCount;
  for (int i = 0; i < maximumRoutineOperands && words < end; ++i)
    operands[i] = readOperand(words);
  if (!routine || words < end)
    return BadRequest;
  return unlessOutOfMemory([&] {
    routine(operands);
    return Running;
  });
}

void *refluent_allocate(Call *call, uint64_t bytes) { return call->allocate(bytes); }

void refluent_free(Call *call, void *memory) { call->free(memory); }

void refluent_parallel(Task task, void *captures, int64_t count) {
  parallelFor(task, captures, count);
}

#include "Runtime/Threads.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <omp.h>

namespace refluent {

static std::atomic<int> requestedThreads{0};

using Clock = std::chrono::steady_clock;

/// When other processes hold the cores, a team waits a time slice for a member that is not running.
/// A loop that has lost this much by it makes the caller work alone, for a multiple of the loss.
constexpr std::chrono::microseconds toleratedLoss{500}, longestRest{200'000};
constexpr int restPerLoss = 16;

static thread_local Clock::time_point aloneUntil;
static thread_local bool standsInForTeam = false;

int threadCount() {
  if (omp_in_parallel() || standsInForTeam)
    return 1;
  int requested = requestedThreads.load(std::memory_order_relaxed);
  return requested ? requested : omp_get_max_threads();
}

void setThreadCount(int count) { requestedThreads = count; }

void parallelFor(Task task, void *captures, int64_t count) {
  int threads = count > 1 ? threadCount() : 1;
  if (threads == 1)
    return task(captures, 0, count);
  Clock::time_point start = Clock::now();
  if (start < aloneUntil) {
    standsInForTeam = true;
    task(captures, 0, count);
    standsInForTeam = false;
    return;
  }
  std::atomic<Clock::rep> busy{0};
  // The team keeps one size, since resizing it costs more than waking an idle member. A fixed
  // split keeps each part of an array in the cache of the core that used it last.
#pragma omp parallel num_threads(threads)
  {
    int64_t members = omp_get_num_threads(), member = omp_get_thread_num();
    int64_t share = count / members, extra = count % members;
    int64_t begin = member * share + std::min(member, extra);
    int64_t end = begin + share + (member < extra);
    Clock::time_point began = Clock::now();
    if (begin < end)
      task(captures, begin, end);
    busy.fetch_add((Clock::now() - began).count(), std::memory_order_relaxed);
  }
  Clock::time_point finish = Clock::now();
  if (Clock::duration loss = finish - start - Clock::duration(busy); loss > toleratedLoss)
    aloneUntil = finish + std::min<Clock::duration>(restPerLoss * loss, longestRest);
}

} // namespace refluent

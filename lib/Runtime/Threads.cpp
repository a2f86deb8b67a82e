#include "Runtime/Threads.h"

#include <algorithm>
#include <atomic>
#include <omp.h>

namespace refluent {

static std::atomic<int> requestedThreads{0};

int threadCount() {
  if (omp_in_parallel())
    return 1;
  int requested = requestedThreads.load(std::memory_order_relaxed);
  return requested ? requested : omp_get_max_threads();
}

void setThreadCount(int count) { requestedThreads = count; }

void parallelFor(Task task, void *captures, int64_t count) {
  int threads = count > 1 ? threadCount() : 1;
  if (threads == 1)
    return task(captures, 0, count);
  // The team keeps one size, since resizing it costs more than waking an idle member. A fixed
  // split keeps each part of an array in the cache of the core that used it last.
#pragma omp parallel num_threads(threads)
  {
    int64_t members = omp_get_num_threads(), member = omp_get_thread_num();
    int64_t share = count / members, extra = count % members;
    int64_t begin = member * share + std::min(member, extra);
    int64_t end = begin + share + (member < extra);
    if (begin < end)
      task(captures, begin, end);
  }
}

} // namespace refluent

// The one thread pool, which is OpenMP's and so is shared with BLAS.

#ifndef REFLUENT_RUNTIME_THREADS_H
#define REFLUENT_RUNTIME_THREADS_H

#include <cstdint>

namespace refluent {

int threadCount();
void setThreadCount(int count);

using Task = void (*)(void *captures, int64_t begin, int64_t end);

/// Runs `task` over disjoint ranges that cover [0, count), and waits for them all.
void parallelFor(Task task, void *captures, int64_t count);

} // namespace refluent

#endif // REFLUENT_RUNTIME_THREADS_H

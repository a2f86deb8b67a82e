// Work on its way to a stream. It is held back until someone needs it done, so that a sequence
// which has been seen before, down to its addresses, can be sent as one CUDA graph.

#ifndef REFLUENT_RUNTIME_GPU_QUEUE_H
#define REFLUENT_RUNTIME_GPU_QUEUE_H

#include "Runtime/Gpu/Products.h"

#include <span>
#include <unordered_map>
#include <unordered_set>

namespace refluent::gpu {

/// It has no lock of its own. `flush` and `forgetGraphs` need the context to be current.
class Queue {
public:
  explicit Queue(const Driver &driver) : driver(driver) {}

  void launch(cuda::Function *kernel, unsigned blocks, unsigned threads,
              std::span<const int64_t> parameters);
  void multiply(const Gemm &gemm);
  void zero(Address start, uint64_t bytes);
  /// See `Driver::limit`.
  void limit(Address allocation, uint64_t bytes);

  bool isEmpty() const { return pending.empty(); }
  /// Whether holding back more would leave the device idle for little gain.
  bool isLong() const { return operations >= 128; }

  void flush();
  /// For when a kernel or an allocation that a graph may name is about to go.
  void forgetGraphs();

  cuda::Stream *stream = nullptr;
  /// Graphs are recorded on this, since recording on a blocking stream would break other
  /// libraries' use of the default one.
  cuda::Stream *recordingStream = nullptr;
  Blas *blas = nullptr;
  int64_t graphLaunches = 0;

private:
  enum Kind : int64_t { Launch, Multiply, Zero, Limit };
  /// For each command: its kind, the number of its words, and those.
  using Commands = std::vector<int64_t>;

  struct Graph {
    Commands commands;
    cuda::GraphExec *exec;
  };

  void append(Kind kind, std::initializer_list<int64_t> first, std::span<const int64_t> rest = {});
  void issue(Commands &commands, cuda::Stream *target);
  cuda::GraphExec *graphFor(Commands &commands);
  cuda::GraphExec *record(Commands &commands);

  const Driver &driver;
  Commands pending;
  int operations = 0;
  bool canRecord = true;
  /// By the hash of the commands.
  std::unordered_set<size_t> seen;
  std::unordered_map<size_t, Graph> graphs;
};

} // namespace refluent::gpu

#endif // REFLUENT_RUNTIME_GPU_QUEUE_H

#include "Runtime/Gpu/Queue.h"

#include "Runtime/Gpu/Services.h"

#include <array>
#include <bit>
#include <cstring>
#include <string_view>
#include <utility>

namespace refluent::gpu {

/// Launching a graph costs about as much as two or three kernels.
constexpr int fewestInGraph = 4;
constexpr size_t mostGraphs = 512, mostRemembered = 4096;

void Queue::append(Kind kind, std::initializer_list<int64_t> first, std::span<const int64_t> rest) {
  // Running out of memory must not leave half a command.
  if (size_t needed = pending.size() + 2 + first.size() + rest.size(); needed > pending.capacity())
    pending.reserve(2 * needed);
  pending.insert(pending.end(), {kind, std::ssize(first) + std::ssize(rest)});
  pending.insert(pending.end(), first);
  pending.insert(pending.end(), rest.begin(), rest.end());
  operations += kind != Limit;
}

void Queue::launch(cuda::Function *kernel, unsigned blocks, unsigned threads,
                   std::span<const int64_t> parameters) {
  append(Launch, {reinterpret_cast<int64_t>(kernel), blocks, threads}, parameters);
}

void Queue::multiply(const Gemm &gemm) {
  append(Multiply, {}, std::bit_cast<std::array<int64_t, sizeof(Gemm) / 8>>(gemm));
}

void Queue::zero(Address start, uint64_t bytes) {
  if (bytes)
    append(Zero, {static_cast<int64_t>(start), static_cast<int64_t>(bytes)});
}

void Queue::limit(Address allocation, uint64_t bytes) {
  if (driver.limit)
    append(Limit, {static_cast<int64_t>(allocation), static_cast<int64_t>(bytes)});
}

void Queue::issue(Commands &commands, cuda::Stream *target) {
  for (int64_t *next = commands.data(), *end = next + commands.size(); next < end;) {
    auto kind = static_cast<Kind>(next[0]);
    std::span words(next + 2, next[1]);
    next += 2 + words.size();
    if (kind == Launch) {
      // The null after the last lets the simulator count them.
      void *parameters[mostKernelParameters + 1];
      parameters[words.size() - 3] = nullptr;
      for (size_t index = 3; index < words.size(); ++index)
        parameters[index - 3] = &words[index];
      driver.check(driver.launch(reinterpret_cast<cuda::Function *>(words[0]), words[1], 1, 1,
                                 words[2], 1, 1, /*sharedBytes=*/0, target, parameters, nullptr),
                   "launching a kernel");
    } else if (kind == Multiply) {
      Gemm gemm;
      std::memcpy(&gemm, words.data(), sizeof gemm);
      blas->multiply(gemm, target);
    } else if (kind == Zero) {
      driver.check(driver.fill(words[0], 0, words[1], target), "clearing memory");
    } else {
      driver.check(driver.limit(words[0], words[1], target), "reusing memory");
    }
  }
}

/// Null if that fails. The commands have run before, so the fault is in recording them.
cuda::GraphExec *Queue::record(Commands &commands) {
  if (driver.beginCapture(recordingStream, cuda::ThreadLocal) != cuda::Success)
    return nullptr;
  bool isWhole = true;
  try {
    issue(commands, recordingStream);
  } catch (const std::exception &) {
    isWhole = false;
  }
  cuda::Graph *graph = nullptr;
  if (driver.endCapture(recordingStream, &graph) != cuda::Success)
    return nullptr;
  cuda::GraphExec *exec = nullptr;
  isWhole = isWhole && driver.instantiate(&exec, graph, 0) == cuda::Success;
  driver.check(driver.destroyGraph(graph), "destroying a graph");
  return isWhole ? exec : nullptr;
}

cuda::GraphExec *Queue::graphFor(Commands &commands) {
  size_t hash = std::hash<std::string_view>()(
      {reinterpret_cast<const char *>(commands.data()), commands.size() * sizeof(int64_t)});
  if (auto known = graphs.find(hash); known != graphs.end())
    return known->second.commands == commands ? known->second.exec : nullptr;
  // Graphs are dropped only once many new sequences have passed. Otherwise a cycle that is too long
  // to keep would be recorded again on every round.
  if (seen.size() >= mostRemembered) {
    seen.clear();
    if (graphs.size() >= mostGraphs)
      forgetGraphs();
  }
  if (seen.insert(hash).second || graphs.size() >= mostGraphs)
    return nullptr;
  cuda::GraphExec *exec = record(commands);
  canRecord = exec != nullptr;
  if (exec)
    graphs[hash] = {commands, exec};
  return exec;
}

void Queue::flush() {
  Commands commands = std::exchange(pending, {});
  bool isWorthAGraph = std::exchange(operations, 0) >= fewestInGraph && canRecord;
  if (cuda::GraphExec *graph = isWorthAGraph ? graphFor(commands) : nullptr) {
    driver.check(driver.launchGraph(graph, stream), "launching a graph");
    ++graphLaunches;
  } else {
    issue(commands, stream);
  }
  commands.clear();
  pending = std::move(commands);
}

void Queue::forgetGraphs() {
  seen.clear();
  // The driver frees one that is still running when it ends.
  for (auto &[hash, graph] : std::exchange(graphs, {}))
    driver.check(driver.destroyGraphExec(graph.exec), "destroying a graph");
}

} // namespace refluent::gpu

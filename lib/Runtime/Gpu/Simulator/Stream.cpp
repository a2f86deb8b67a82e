#include "Runtime/Gpu/Simulator/Stream.h"

#include <thread>
#include <utility>

namespace refluent::gpu::sim {

/// A real driver also makes the host wait when it is this far ahead.
constexpr size_t mostPending = 1024;

Stream &Stream::of(cuda::Stream *handle) {
  requireContext();
  if (!handle)
    throw Fault{cuda::InvalidValue, "the simulator has no default stream"};
  return *reinterpret_cast<Stream *>(handle);
}

void Stream::submit(Work work) {
  std::unique_lock lock(mutex);
  if (recording)
    return recording->push_back(std::move(work));
  pending.push_back(std::move(work));
  if (pending.size() >= mostPending && !isRunning)
    drain(lock);
}

void Stream::drain(std::unique_lock<std::mutex> &lock) {
  isRunning = true;
  while (!pending.empty()) {
    Work work = std::move(pending.front());
    pending.pop_front();
    lock.unlock();
    std::optional<Fault> failure;
    try {
      work();
    } catch (Fault &thrown) {
      failure = std::move(thrown);
    } catch (const std::bad_alloc &) {
      failure = {cuda::OutOfMemory};
    }
    lock.lock();
    if (!fault)
      fault = std::move(failure);
  }
  isRunning = false;
  stopped.notify_all();
}

void Stream::report() {
  if (recording)
    throw Fault{cuda::CaptureUnsupported, "a stream that is being recorded is waited for"};
  if (fault)
    throw *std::exchange(fault, std::nullopt);
}

void Stream::finish() {
  std::unique_lock lock(mutex);
  stopped.wait(lock, [&] { return !isRunning; });
  drain(lock);
  report();
}

bool Stream::poll() {
  std::unique_lock lock(mutex);
  if (!isRunning && !pending.empty()) {
    std::thread([this] {
      std::unique_lock own(mutex);
      drain(own);
    }).detach();
    isRunning = true;
  }
  if (!stopped.wait_for(lock, std::chrono::milliseconds(10), [&] { return !isRunning; }))
    return false;
  report();
  return pending.empty();
}

} // namespace refluent::gpu::sim

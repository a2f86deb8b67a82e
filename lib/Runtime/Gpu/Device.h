// One GPU, real or simulated: its context, its stream, its memory and its loaded kernels.

#ifndef REFLUENT_RUNTIME_GPU_DEVICE_H
#define REFLUENT_RUNTIME_GPU_DEVICE_H

#include "Runtime/Gpu/Queue.h"
#include "Runtime/Gpu/Services.h"
#include "Runtime/Memory.h"

#include <atomic>
#include <mutex>
#include <set>

namespace refluent::gpu {

/// Page-locked memory, which small reads arrive in without each waiting on its own.
struct Mailbox {
  StatusBlock status;
  char data[4096];
};

struct Counters {
  /// Uploads and downloads are those of a program's data, not of the runtime's own records.
  std::atomic<int64_t> launches, products, uploads, downloads, waits, hostRoutines, allocations;
};

/// Any thread may use it. All work goes to one stream, so a block can be reused as soon as it is
/// released. Failures are thrown as `DeviceError` or `std::bad_alloc`. It is never destroyed.
class Device final : public RemoteHeap {
public:
  /// The driver's first card.
  Device(const Driver &driver, std::vector<std::string> cublasLibraries);

  Block *acquire(uint64_t bytes) override;
  void release(Block *block) noexcept override;
  Block *find(void *data) override;
  /// Gives the blocks that are not in use back to the driver.
  void releaseCache();

  struct Memory {
    size_t free, total, inUse, cached;
  };
  Memory memory();

  /// The host's memory may be reused at once, unless it is page-locked.
  void upload(void *device, const void *host, uint64_t bytes);
  /// The data arrives by the next `synchronize`.
  void download(void *host, const void *device, uint64_t bytes);
  void copy(void *target, const void *source, uint64_t bytes);
  void zero(void *device, uint64_t bytes);
  void launch(cuda::Function *kernel, int64_t blocks, int64_t threads,
              std::span<const int64_t> parameters);
  /// Says whether cuBLAS took it.
  bool multiply(const Operand &a, const Operand &b, const Operand &c, bool accumulates);

  /// Starts the work that has been held back.
  void flush();
  bool isIdle();
  void synchronize();
  /// Makes a word nonzero without waiting for the work in progress.
  void raiseFlag(void *device);

  Mailbox *borrowMailbox();
  void giveBack(Mailbox *mailbox) noexcept;

  /// Stays loaded for as long as anyone holds it, and is shared by all who ask for the same PTX.
  std::shared_ptr<cuda::Module> load(const std::string &ptx);
  cuda::Function *findKernel(cuda::Module *module, const std::string &name);

  /// Loads cuBLAS if that has not been tried. 0 if it is absent.
  int cublasVersion();
  int64_t graphLaunches();

  std::string model;
  int driverVersion = 0, major = 0, minor = 0, multiprocessors = 0;
  std::atomic<bool> usesCublas = true;
  Counters counters{};

private:
  class Current;

  void flushQueue();
  void freeCached();
  void openBlas();
  void unload(cuda::Module *module, const std::string &ptx) noexcept;

  Driver driver;
  cuda::Context *context = nullptr;
  cuda::Stream *sideStream = nullptr;

  /// Guards what follows. No one may take the GIL while holding it.
  std::mutex mutex;
  Queue queue{driver};
  std::vector<std::string> untriedLibraries;
  std::unique_ptr<Blas> blas;
  std::unordered_map<void *, RemoteBlock> inUse;
  /// Capacities and addresses. Taking the lowest gives a repeated call the same addresses each
  /// time, which lets its graphs be replayed.
  std::set<std::pair<uint64_t, Address>> cached;
  std::vector<Mailbox *> mailboxes;
  std::unordered_map<std::string, std::weak_ptr<cuda::Module>> modules;
};

} // namespace refluent::gpu

#endif // REFLUENT_RUNTIME_GPU_DEVICE_H

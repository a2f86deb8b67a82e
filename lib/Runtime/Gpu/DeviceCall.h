// One run of a host program that was compiled for a GPU.

#ifndef REFLUENT_RUNTIME_GPU_DEVICECALL_H
#define REFLUENT_RUNTIME_GPU_DEVICECALL_H

#include "Runtime/Call.h"
#include "Runtime/Gpu/Device.h"
#include "Runtime/Tape.h"

#include <exception>

namespace refluent::gpu {

/// The kernels of one program, loaded on a device.
class Kernels {
public:
  Kernels(Device &device, const std::string &ptx, const std::vector<std::string> &names);
  Kernels(const Kernels &) = delete;

  struct Kernel {
    cuda::Function *function;
    /// The largest arena that it has needed, so that later calls need not find that out again.
    std::atomic<uint64_t> arenaBytes;
  };

  Device &device;
  std::vector<Kernel> all;

private:
  std::shared_ptr<cuda::Module> module;
};

/// The methods are described in Runtime/Gpu/Services.h. They may throw, unless they are `guarded`.
class DeviceCall final : public Call {
public:
  DeviceCall(Host &host, Kernels &kernels)
      : Call(host, kernels.device), device(kernels.device), kernels(kernels) {}
  ~DeviceCall() override;

  Status launch(int64_t kernel, int64_t blocks, int64_t threads, int64_t flags, Words parameters);
  Status read(void *host, const void *source, int64_t bytes);
  Status runOnHost(const char *routine, Words operands, int64_t outputs);
  void *makeTape(int64_t rowElements, int64_t elementBytes, bool isZeroed);
  int64_t slot(void *tape, int64_t index);
  Status settle() override;

  /// No exception can pass through compiled code, so one is kept for whoever made the call.
  template <typename Body>
  Status guarded(Body body) {
    try {
      return unlessOutOfMemory(body);
    } catch (const DeviceError &) {
      error = std::current_exception();
      return HostFailed;
    }
  }

  Device &device;
  std::exception_ptr error;

private:
  struct TapeMirror {
    Tape tape;
    /// The value of `keepingLaunches` when the origins were last known to be complete.
    int64_t launchesSeen;
  };

  Block *acquire(uint64_t bytes) override;
  Mailbox &mailbox();
  /// Waits for all the work so far, and fetches the status block if a kernel may have failed.
  Status synchronize();
  Status reportFailure();
  Status launchWithArena(Kernels::Kernel &kernel, int64_t blocks, int64_t threads, int64_t flags,
                         Words parameters);
  bool reserveArena(uint64_t bytes);

  Kernels &kernels;
  Block *status = nullptr;
  Mailbox *borrowed = nullptr;
  /// About the launches since the last wait.
  bool mayHaveFailed = false, mayRunLong = false;
  /// It owns the earlier arenas that have parts which must be kept.
  Block *arena = nullptr;
  uint64_t arenaKept = 0;
  int64_t keepingLaunches = 0;
  std::unordered_map<void *, TapeMirror> tapes;
};

} // namespace refluent::gpu

#endif // REFLUENT_RUNTIME_GPU_DEVICECALL_H

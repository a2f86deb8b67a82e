// Programs and arrays on a GPU, as Python sees them.

#ifndef REFLUENT_BINDINGS_DEVICES_H
#define REFLUENT_BINDINGS_DEVICES_H

#include "Bindings/Bindings.h"
#include "Codegen/CPU/Jit/Jit.h"
#include "Runtime/Gpu/DeviceCall.h"

namespace refluent {

struct DeviceProgram {
  nb::object owner;
  const Executable *host;
  gpu::Kernels kernels;
  /// The positions of the inputs that it may write to.
  std::vector<int64_t> written;
};

/// Sets a `MemoryError` that says how much of the device's memory is taken.
void setDeviceMemoryError(gpu::Device &device);

} // namespace refluent

#endif // REFLUENT_BINDINGS_DEVICES_H

#include "Runtime/Gpu/Driver.h"

#include <dlfcn.h>

namespace refluent::gpu {

template <typename Function>
static bool findSymbol(void *library, const char *symbol, Function &function) {
  function = reinterpret_cast<Function>(dlsym(library, symbol));
  return function != nullptr;
}

static std::optional<Cublas> openCublas(const std::string &name) {
  void *library = dlopen(name.c_str(), RTLD_LAZY | RTLD_LOCAL);
  if (!library)
    return std::nullopt;
  Cublas table;
#define X(name, symbol, ...)                                                                       \
  if (!findSymbol(library, #symbol, table.name))                                                   \
    return std::nullopt;
  REFLUENT_CUBLAS_FUNCTIONS(X)
#undef X
  return table;
}

static std::string versionText(int version) {
  return std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10);
}

Driver loadDriver(const std::string &name) {
  void *library = dlopen(name.c_str(), RTLD_LAZY | RTLD_LOCAL);
  if (!library)
    throw DeviceError(std::string("no NVIDIA driver was found (") + dlerror() + ")");
  Driver driver{.loadCublas = openCublas};
  int version = 0;
  // An old driver lacks some of the functions, and its age is the better thing to report.
  if (findSymbol(library, "cuDriverGetVersion", driver.driverVersion) &&
      driver.driverVersion(&version) == cuda::Success && version < cuda::oldestVersion)
    throw DeviceError("the NVIDIA driver is for CUDA " + versionText(version) + ", and " +
                      versionText(cuda::oldestVersion) + " or newer is needed");
#define X(member, symbol, ...)                                                                     \
  if (!findSymbol(library, #symbol, driver.member))                                                \
    throw DeviceError(name + " has no " #symbol);
  REFLUENT_CUDA_FUNCTIONS(X)
#undef X
  return driver;
}

std::string Driver::describe(cuda::Result result) const {
  const char *name = nullptr, *meaning = nullptr;
  if (errorName(result, &name) != cuda::Success || errorString(result, &meaning) != cuda::Success)
    return "CUDA error " + std::to_string(result);
  return std::string(name) + ": " + meaning;
}

void Driver::check(cuda::Result result, const char *doing) const {
  if (result == cuda::OutOfMemory)
    throw std::bad_alloc();
  if (result != cuda::Success)
    throw DeviceError(std::string(doing) + " failed with " + describe(result));
}

} // namespace refluent::gpu

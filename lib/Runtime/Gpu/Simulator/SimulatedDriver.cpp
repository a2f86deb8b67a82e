// The CUDA driver's functions, for a card like an H100 that exists only here. They refuse what the
// real ones refuse.

#include "Runtime/Gpu/Simulator/GlobalMemory.h"
#include "Runtime/Gpu/Simulator/Stream.h"

#include <climits>
#include <cstring>

namespace refluent::gpu::sim {

static thread_local int contextDepth = 0;
static thread_local std::string lastMessage;

void requireContext() {
  if (!contextDepth)
    throw Fault{cuda::InvalidContext, "no context is current on this thread"};
}

static void require(bool holds, const char *otherwise, cuda::Result result = cuda::InvalidValue) {
  if (!holds)
    throw Fault{result, otherwise};
}

static GlobalMemory &memory() { return GlobalMemory::instance(); }

namespace {

/// What the driver has handed out and never takes back.
struct Registry {
  static Registry &instance() {
    static auto *registry = new Registry;
    return *registry;
  }

  bool isPinned(const void *host) {
    std::lock_guard lock(mutex);
    auto after = pinned.upper_bound(addressOf(host));
    return after != pinned.begin() && addressOf(host) < std::prev(after)->second;
  }

  void finishAll() {
    std::unique_lock lock(mutex);
    std::vector<Stream *> all = streams;
    lock.unlock();
    for (Stream *stream : all)
      stream->finish();
  }

  std::mutex mutex;
  std::vector<Stream *> streams;
  /// From the start of each to its end.
  std::map<Address, Address> pinned;
};

/// Makes a driver function of one that throws.
template <auto body, typename... Arguments>
cuda::Result reporting(Arguments... arguments) {
  try {
    body(arguments...);
    return cuda::Success;
  } catch (Fault &fault) {
    lastMessage = std::move(fault.message);
    return fault.result;
  } catch (const std::exception &) {
    return cuda::OutOfMemory;
  }
}

namespace api {

void driverVersion(int *version) { *version = 12060; }
void init(unsigned flags) { require(flags == 0, "the flags must be 0"); }

void errorName(cuda::Result result, const char **name) {
  static const std::map<cuda::Result, const char *> names = {
      {cuda::InvalidValue, "CUDA_ERROR_INVALID_VALUE"},
      {cuda::InvalidContext, "CUDA_ERROR_INVALID_CONTEXT"},
      {cuda::InvalidPtx, "CUDA_ERROR_INVALID_PTX"},
      {cuda::IllegalState, "CUDA_ERROR_ILLEGAL_STATE"},
      {cuda::NotFound, "CUDA_ERROR_NOT_FOUND"},
      {cuda::IllegalAddress, "CUDA_ERROR_ILLEGAL_ADDRESS"},
      {cuda::HardwareStackError, "CUDA_ERROR_HARDWARE_STACK_ERROR"},
      {cuda::IllegalInstruction, "CUDA_ERROR_ILLEGAL_INSTRUCTION"},
      {cuda::MisalignedAddress, "CUDA_ERROR_MISALIGNED_ADDRESS"},
      {cuda::LaunchFailed, "CUDA_ERROR_LAUNCH_FAILED"},
      {cuda::CaptureUnsupported, "CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED"}};
  require(names.contains(result), "there is no such error");
  *name = names.at(result);
}

void errorString(cuda::Result, const char **meaning) { *meaning = lastMessage.c_str(); }

void getDevice(int *card, int ordinal) {
  require(ordinal == 0, "there is one card");
  *card = 0;
}

void deviceName(char *name, int length, int) { std::strncpy(name, "simulated GPU", length); }

void deviceAttribute(int *value, cuda::Attribute attribute, int) {
  *value = attribute == cuda::Multiprocessors ? 132 : attribute == cuda::CapabilityMajor ? 9 : 0;
}

void retainContext(cuda::Context **context, int) {
  *context = reinterpret_cast<cuda::Context *>(&Registry::instance());
}

void pushContext(cuda::Context *context) {
  require(context, "the context is null");
  ++contextDepth;
}

void popContext(cuda::Context **context) {
  requireContext();
  --contextDepth;
  retainContext(context, 0);
}

void createStream(cuda::Stream **stream, unsigned) {
  requireContext();
  std::lock_guard lock(Registry::instance().mutex);
  *stream = reinterpret_cast<cuda::Stream *>(Registry::instance().streams.emplace_back(new Stream));
}

void synchronize(cuda::Stream *stream) { Stream::of(stream).finish(); }
void query(cuda::Stream *stream) { require(Stream::of(stream).poll(), "", cuda::NotReady); }

void memoryInfo(size_t *free, size_t *total) {
  requireContext();
  *free = memory().freeBytes();
  *total = GlobalMemory::totalBytes;
}

void allocate(Address *address, size_t bytes) {
  requireContext();
  require(bytes > 0, "an allocation must have some bytes");
  require(*address = memory().allocate(bytes), "", cuda::OutOfMemory);
}

void free(Address address) {
  requireContext();
  Registry::instance().finishAll();
  require(memory().free(address), "this is not an allocation");
}

void allocatePinned(void **host, size_t bytes) {
  requireContext();
  *host = std::memset(::operator new(bytes), poison, bytes);
  std::lock_guard lock(Registry::instance().mutex);
  Registry::instance().pinned[addressOf(*host)] = addressOf(*host) + bytes;
}

/// The stream for a copy.
Stream &copyingOn(cuda::Stream *handle, const void *host) {
  require(addressOf(host) < windowOf(Space::Global), "a device address is given for the host's");
  Stream &stream = Stream::of(handle);
  require(!stream.recording, "a copy is recorded in a graph", cuda::CaptureUnsupported);
  return stream;
}

void upload(Address device, const void *host, size_t bytes, cuda::Stream *handle) {
  Stream &stream = copyingOn(handle, host);
  // Ordinary memory is staged at once, and page-locked memory is read when its turn comes.
  std::vector<char> staged;
  if (!Registry::instance().isPinned(host))
    staged.assign(static_cast<const char *>(host), static_cast<const char *>(host) + bytes);
  stream.submit([=, staged = std::move(staged)] {
    std::memcpy(memory().require(device, bytes, "a copy"), staged.empty() ? host : staged.data(),
                bytes);
  });
}

void download(void *host, Address device, size_t bytes, cuda::Stream *handle) {
  Stream &stream = copyingOn(handle, host);
  stream.submit([=] { std::memcpy(host, memory().require(device, bytes, "a copy"), bytes); });
  if (!Registry::instance().isPinned(host))
    stream.finish();
}

void copy(Address target, Address source, size_t bytes, cuda::Stream *stream) {
  Stream::of(stream).submit([=] {
    std::memmove(memory().require(target, bytes, "a copy"),
                 memory().require(source, bytes, "a copy"), bytes);
  });
}

void fill(Address device, unsigned char value, size_t bytes, cuda::Stream *stream) {
  Stream::of(stream).submit(
      [=] { std::memset(memory().require(device, bytes, "a fill"), value, bytes); });
}

void limit(Address allocation, size_t bytes, cuda::Stream *stream) {
  Stream::of(stream).submit([=] { memory().limit(allocation, bytes); });
}

void loadModule(cuda::Module **module, const void *image, unsigned, cuda::JitOption *, void **) {
  requireContext();
  *module = reinterpret_cast<cuda::Module *>(new Program(static_cast<const char *>(image)));
}

void unloadModule(cuda::Module *module) {
  requireContext();
  Registry::instance().finishAll();
  delete reinterpret_cast<Program *>(module);
}

void getFunction(cuda::Function **kernel, cuda::Module *module, const char *name) {
  requireContext();
  auto &functions = reinterpret_cast<Program *>(module)->functions;
  auto found = functions.find(name);
  require(found != functions.end() && found->second.isKernel, name, cuda::NotFound);
  *kernel = reinterpret_cast<cuda::Function *>(&found->second);
}

void launch(cuda::Function *function, unsigned gridX, unsigned gridY, unsigned gridZ,
            unsigned blockX, unsigned blockY, unsigned blockZ, unsigned sharedBytes,
            cuda::Stream *stream, void **values, void **extra) {
  auto *kernel = reinterpret_cast<const Function *>(function);
  Shape grid{gridX, gridY, gridZ}, block{blockX, blockY, blockZ};
  require(grid.volume() && gridX <= INT_MAX && gridY <= 65535 && gridZ <= 65535,
          "the grid is empty or too large");
  require(block.volume() && block.volume() <= std::min<uint64_t>(kernel->mostThreads, 1024) &&
              blockZ <= 64,
          "the block is empty, or has more threads than the kernel allows");
  require(!sharedBytes && !extra, "the simulator has no dynamic shared memory or extra options");
  std::vector<char> parameters(kernel->parameterBytes);
  for (const Variable &parameter : kernel->parameters) {
    require(*values, "the kernel has more parameters than were given");
    std::memcpy(&parameters[parameter.address], *values++, parameter.bytes);
  }
  Stream::of(stream).submit([=]() mutable { runGrid(*kernel, grid, block, parameters); });
}

void beginCapture(cuda::Stream *handle, cuda::CaptureMode) {
  Stream &stream = Stream::of(handle);
  require(!stream.recording, "the stream is being recorded already", cuda::IllegalState);
  stream.recording = std::make_unique<Graph>();
}

void endCapture(cuda::Stream *handle, cuda::Graph **graph) {
  *graph = reinterpret_cast<cuda::Graph *>(Stream::of(handle).recording.release());
  require(*graph, "the stream is not being recorded", cuda::IllegalState);
}

using SharedGraph = std::shared_ptr<Graph>;

void instantiate(cuda::GraphExec **exec, cuda::Graph *graph, unsigned long long) {
  requireContext();
  *exec = reinterpret_cast<cuda::GraphExec *>(
      new SharedGraph(new Graph(*reinterpret_cast<Graph *>(graph))));
}

void launchGraph(cuda::GraphExec *exec, cuda::Stream *handle) {
  SharedGraph graph = *reinterpret_cast<SharedGraph *>(exec);
  Stream &stream = Stream::of(handle);
  for (Work &work : *graph)
    stream.submit([graph, &work] { work(); });
}

void destroyGraph(cuda::Graph *graph) { delete reinterpret_cast<Graph *>(graph); }
void destroyGraphExec(cuda::GraphExec *exec) { delete reinterpret_cast<SharedGraph *>(exec); }

} // namespace api
} // namespace
} // namespace refluent::gpu::sim

refluent::gpu::Driver refluent::gpu::simulatedDriver() {
  Driver driver{.loadCublas = sim::simulatedCublas, .limit = sim::reporting<sim::api::limit>};
#define X(name, ...) driver.name = sim::reporting<sim::api::name>;
  REFLUENT_CUDA_FUNCTIONS(X)
#undef X
  return driver;
}

#include "Codegen/CPU/Entry.h"
#include "Codegen/CPU/Jit/Host.h"
#include "Codegen/CPU/Jit/Jit.h"

#include "llvm/ExecutionEngine/Orc/LLJIT.h"

#include <dlfcn.h>
#include <mutex>

using namespace llvm;
using namespace refluent;

namespace {

/// Finds symbols in the library that holds the runtime, and in those that it links: libm, SLEEF
/// and the compiler's helpers for f16. Python loads it privately, so a search of the whole process
/// would miss them.
std::unique_ptr<orc::DefinitionGenerator> searchOwnLibrary(char globalPrefix) {
  Dl_info self;
  void *handle = dladdr(reinterpret_cast<void *>(&refluent_service), &self)
                     ? dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD)
                     : nullptr;
  if (!handle)
    throw std::runtime_error("the library that holds Refluent's runtime cannot be found");
  return std::make_unique<orc::DynamicLibrarySearchGenerator>(sys::DynamicLibrary(handle),
                                                              globalPrefix);
}

class Linker {
public:
  /// It is never destroyed, since other threads may still be running its code at exit.
  static Linker &instance() {
    static Linker *linker = new Linker;
    return *linker;
  }

  std::pair<orc::JITDylib *, Entry> load(StringRef object, StringRef symbol) {
    std::lock_guard lock(mutex);
    reported.clear();
    orc::JITDylib &library = session().createBareJITDylib(std::to_string(++libraries));
    library.addToLinkOrder(*runtime);
    Error error = jit->addObjectFile(library, MemoryBuffer::getMemBufferCopy(object));
    if (!error) {
      Expected<orc::ExecutorAddr> address = jit->lookup(library, symbol);
      if (address)
        return {&library, address->toPtr<Entry>()};
      error = address.takeError();
    }
    consumeError(session().removeJITDylib(library));
    throw std::runtime_error(reported + toString(std::move(error)));
  }

  void unload(orc::JITDylib &library) {
    std::lock_guard lock(mutex);
    consumeError(session().removeJITDylib(library));
    session().getSymbolStringPool()->clearDeadEntries();
  }

private:
  Linker()
      : jit(valueOrThrow(orc::LLJITBuilder()
                             .setJITTargetMachineBuilder(hostMachineBuilder())
                             .setPlatformSetUp(orc::setUpInactivePlatform)
                             .create())),
        runtime(&session().createBareJITDylib("runtime")) {
    runtime->addGenerator(searchOwnLibrary(jit->getDataLayout().getGlobalPrefix()));
    session().setErrorReporter(
        [this](Error error) { reported += toString(std::move(error)) + "\n"; });
  }

  orc::ExecutionSession &session() { return jit->getExecutionSession(); }

  std::unique_ptr<orc::LLJIT> jit;
  orc::JITDylib *runtime;
  std::mutex mutex;
  uint64_t libraries = 0;
  /// The causes of a failed lookup, which its own error leaves out.
  std::string reported;
};

} // namespace

Executable::Executable(const std::string &object, const std::string &entry,
                       std::vector<int64_t> headers)
    : headers(std::move(headers)) {
  std::tie(library, function) = Linker::instance().load(object, entryPrefix + entry);
}

Executable::~Executable() { Linker::instance().unload(*library); }

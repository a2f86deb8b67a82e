// MLIR identifies a trait by the compiler's spelling of its type. The MLIR that we link was built
// by GCC, which spells it differently from Clang, so neither side would see the traits of the
// other's ops: not even that one is a terminator. The linker sends our requests for an id here
// first.

#include "mlir/Support/TypeID.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/ADT/Twine.h"

#include <mutex>

using namespace mlir;

#define REGISTER_ID                                                                                \
  "_ZN4mlir6detail22FallbackTypeIDResolver22registerImplicitTypeIDEN4llvm9StringRefE"

TypeID registerId(StringRef name) asm("__real_" REGISTER_ID);
TypeID registerIdAsGCCWould(StringRef name) asm("__wrap_" REGISTER_ID);

TypeID registerIdAsGCCWould(StringRef name) {
  if (!name.consume_back("<Empty>"))
    return registerId(name);
  // MLIR keeps the name without copying it, for as long as the process lives.
  static auto *spellings = new llvm::StringSet<>;
  static std::mutex mutex;
  std::scoped_lock lock(mutex);
  std::string spelling = (name + "<mlir::TypeID::get<" + name + ">()::Empty>").str();
  return registerId(spellings->insert(spelling).first->getKey());
}

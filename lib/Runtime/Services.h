// What compiled code can ask of the runtime.

#ifndef REFLUENT_RUNTIME_SERVICES_H
#define REFLUENT_RUNTIME_SERVICES_H

#include <cstdint>

namespace refluent {

/// Each takes operand words (see Operand.h), and writes its results over them.
enum class Service : int32_t {
  /// (site, payload...): ends the call. Site 0 is a return, and any other a failure.
  Exit,
  /// (site, payload...): calls back into the host.
  Host,
  /// (): lets the host interrupt the call.
  Poll,
  /// () -> the number of allocations so far.
  Mark,
  /// (mark, arrays...): frees all that was allocated since the mark, except these arrays.
  Sweep,
  /// () -> list
  ListNew,
  /// (list, index, fields...)
  ListSet,
  /// (list, index) -> fields...
  ListGet,
  /// (list)
  ListClear,
};

/// `BadRequest` means that the code asked for a list, an item or a routine that does not exist.
enum Status : int32_t { Running = 0, Exited, OutOfMemory, HostFailed, BadRequest };

class Call;

/// The signature of a compiled function.
using Entry = Status (*)(Call *call, int64_t *arguments);

} // namespace refluent

extern "C" {
/// `resultWords` says how many words of results the caller has room for.
refluent::Status refluent_service(refluent::Call *call, refluent::Service service, int64_t *words,
                                  int64_t wordCount, int64_t resultWords);
/// `Service::Exit` under a name of its own, so that LLVM can be told that it is seldom called.
refluent::Status refluent_fail(refluent::Call *call, int64_t *words, int64_t wordCount);
refluent::Status refluent_routine(const char *name, int64_t *words, int64_t wordCount);
/// Null if there is not enough memory. Whatever is left is freed when the call ends.
void *refluent_allocate(refluent::Call *call, uint64_t bytes);
void refluent_free(refluent::Call *call, void *memory);
void refluent_parallel(void (*task)(void *, int64_t, int64_t), void *captures, int64_t count);
}

#endif // REFLUENT_RUNTIME_SERVICES_H

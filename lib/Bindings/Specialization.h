// An executable, the guards under which it may run, and the way its results reach Python.

#ifndef REFLUENT_BINDINGS_SPECIALIZATION_H
#define REFLUENT_BINDINGS_SPECIALIZATION_H

#include "Bindings/Guards.h"
#include "Bindings/Payload.h"
#include "Codegen/CPU/Jit/Jit.h"

namespace refluent {

struct DeviceProgram;

/// The arguments of a vectorcall.
struct Arguments {
  /// The positional ones, then the keywords' values.
  PyObject *const *values;
  size_t positional;
  /// A tuple of names, or null.
  PyObject *keywords;

  size_t keywordCount() const { return keywords ? PyTuple_GET_SIZE(keywords) : 0; }
  nb::object args() const;
  nb::dict kwargs() const;
};

/// It never changes, so any number of threads may run it, each holding a reference.
class Specialization {
public:
  static constexpr int64_t otherSignature = -1;

  Specialization(nb::handle executable, size_t positional, nb::tuple keywords, nb::handle steps,
                 nb::handle inputs, nb::handle result, nb::handle onExit, nb::handle onHost);

  /// Loads the call's objects. Gives the step that rejects the call, or `otherSignature`.
  std::optional<int64_t> findRejection(const Arguments &arguments, Objects &objects) const;

  /// The objects are those that `findRejection` loaded.
  nb::object run(const Arguments &arguments, const Objects &objects) const;

  nb::handle describeStep(size_t step) const { return guards.describe(step); }

  /// Owns every Python object that the other members point to, so the collector need see no other.
  nb::list references;

private:
  class Run;

  /// How to build a return value without calling Python.
  struct Result {
    enum class Kind { Scalar, Array, Constant, Tuple } kind;
    int64_t position = 0;
    /// The scalar's kind, the dtype or the constant.
    nb::handle value;
    bool isWriteable = false, isWhole = false;
    std::vector<Result> items;

    nb::object build(Boxer &boxer, llvm::ArrayRef<Operand> operands) const;
  };

  nb::handle keep(nb::handle object);
  Result parseResult(nb::handle description);

  const Executable *executable = nullptr;
  /// If the executable is the host's part of one.
  DeviceProgram *program = nullptr;
  size_t positional;
  nb::handle keywords, onExit, onHost;
  Guards guards;
  std::vector<size_t> inputs;
  std::optional<Result> result;
};

} // namespace refluent

#endif // REFLUENT_BINDINGS_SPECIALIZATION_H

// The parts of `refluent._native`, whose interface is described in _native.pyi.

#ifndef REFLUENT_BINDINGS_BINDINGS_H
#define REFLUENT_BINDINGS_BINDINGS_H

#include "Runtime/Gpu/Driver.h"

#include <nanobind/nanobind.h>

namespace refluent {

namespace nb = nanobind;

void bindCompiler(nb::module_ &module);
void bindDevices(nb::module_ &module);
void bindPayload(nb::module_ &module);
void bindSpecialization(nb::module_ &module);
void bindDispatcher(nb::module_ &module);

extern PyObject *deviceErrorType;

/// Takes a new reference from the C API, where null means that an exception is set.
inline nb::object own(PyObject *object) {
  if (!object)
    throw nb::python_error();
  return nb::steal(object);
}

/// Gives the C API the new reference that `body` returns, or null with its exception set.
template <typename Body>
PyObject *resultOrError(Body body) {
  try {
    return body().release().ptr();
  } catch (nb::python_error &error) {
    error.restore();
  } catch (const std::bad_alloc &) {
    PyErr_NoMemory();
  } catch (const gpu::DeviceError &error) {
    PyErr_SetString(deviceErrorType, error.what());
  } catch (const std::exception &error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
  return nullptr;
}

template <typename... Arguments>
[[noreturn]] void raiseError(PyObject *type, const char *format, Arguments... arguments) {
  PyErr_Format(type, format, arguments...);
  throw nb::python_error();
}

} // namespace refluent

#endif // REFLUENT_BINDINGS_BINDINGS_H

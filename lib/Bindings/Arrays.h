// Small questions about NumPy's arrays and dtypes.

#ifndef REFLUENT_BINDINGS_ARRAYS_H
#define REFLUENT_BINDINGS_ARRAYS_H

#include "Bindings/Bindings.h"
#include "Bindings/NumPy.h"
#include "Runtime/Extent.h"

#include <optional>

namespace refluent {

inline PyArrayObject *asArray(nb::handle object) {
  return reinterpret_cast<PyArrayObject *>(object.ptr());
}

inline PyArray_Descr *asDtype(nb::handle object) {
  return reinterpret_cast<PyArray_Descr *>(object.ptr());
}

/// `np.dtype(kind)`.
inline nb::object toDtype(nb::handle kind) {
  PyArray_Descr *dtype = nullptr;
  PyArray_DescrConverter(kind.ptr(), &dtype);
  return own(reinterpret_cast<PyObject *>(dtype));
}

inline bool isSameDtype(PyArray_Descr *lhs, PyArray_Descr *rhs) {
  return lhs == rhs ||
         (lhs->kind == rhs->kind && lhs->elsize == rhs->elsize && PyArray_EquivTypes(lhs, rhs));
}

inline std::optional<Element> elementOf(PyArray_Descr *dtype) {
  if (!PyArray_ISNBO(dtype->byteorder))
    return std::nullopt;
  if (PyTypeNum_ISINTEGER(dtype->type_num))
    for (Element element : {Element::I64, Element::I32, Element::I16, Element::I8})
      if (byteWidth(element) == dtype->elsize)
        return element;
  switch (dtype->type_num) {
  case NPY_BOOL:
    return Element::Bool;
  case NPY_FLOAT16:
    return Element::F16;
  case NPY_FLOAT32:
    return Element::F32;
  case NPY_FLOAT64:
    return Element::F64;
  case NPY_COMPLEX64:
    return Element::C64;
  case NPY_COMPLEX128:
    return Element::C128;
  default:
    return std::nullopt;
  }
}

inline Extent extentOf(PyArrayObject *array) {
  return Extent::of(PyArray_DATA(array), PyArray_NDIM(array), PyArray_DIMS(array),
                    PyArray_STRIDES(array), 1, PyArray_ITEMSIZE(array));
}

/// `Layout` of _native.pyi: an array whose data pointer is a device's.
extern PyTypeObject *layoutType;

inline bool isLayout(nb::handle object) { return Py_IS_TYPE(object.ptr(), layoutType); }

} // namespace refluent

#endif // REFLUENT_BINDINGS_ARRAYS_H

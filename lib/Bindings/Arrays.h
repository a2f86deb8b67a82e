// Small questions about NumPy's arrays and dtypes.

#ifndef REFLUENT_BINDINGS_ARRAYS_H
#define REFLUENT_BINDINGS_ARRAYS_H

#include "Bindings/Bindings.h"
#include "Bindings/NumPy.h"
#include "Runtime/Operand.h"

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

/// The addresses from an array's lowest byte to just past its highest.
struct Extent {
  intptr_t begin, end;

  /// The strides count units of `strideBytes`.
  static Extent of(void *data, int rank, const int64_t *sizes, const int64_t *strides,
                   int64_t strideBytes, int64_t itemBytes) {
    auto start = reinterpret_cast<intptr_t>(data);
    Extent extent{start, start + itemBytes};
    for (int axis = 0; axis < rank; ++axis) {
      if (sizes[axis] == 0)
        return {start, start};
      (strides[axis] < 0 ? extent.begin : extent.end) +=
          (sizes[axis] - 1) * strides[axis] * strideBytes;
    }
    return extent;
  }

  static Extent of(PyArrayObject *array) {
    return of(PyArray_DATA(array), PyArray_NDIM(array), PyArray_DIMS(array), PyArray_STRIDES(array),
              1, PyArray_ITEMSIZE(array));
  }

  static Extent of(const Operand &array) {
    int64_t width = byteWidth(array.element);
    return of(array.data, array.rank, array.sizes, array.strides, width, width);
  }

  bool isEmpty() const { return begin == end; }
  bool contains(Extent other) const {
    return other.isEmpty() || (begin <= other.begin && other.end <= end);
  }
  bool meets(Extent other) const {
    return !isEmpty() && !other.isEmpty() && begin < other.end && other.begin < end;
  }
};

} // namespace refluent

#endif // REFLUENT_BINDINGS_ARRAYS_H

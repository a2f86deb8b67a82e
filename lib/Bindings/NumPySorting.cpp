#include "Bindings/NumPySorting.h"

#include "Bindings/NumPy.h"
#include "Runtime/Sorting.h"

#include <initializer_list>

namespace refluent {

void useNumPySorting() {
  static constexpr struct {
    int number;
    Element element;
  } types[] = {
      {NPY_BOOL, Element::Bool},     {NPY_INT8, Element::I8},         {NPY_UINT8, Element::I8},
      {NPY_INT16, Element::I16},     {NPY_UINT16, Element::I16},      {NPY_INT32, Element::I32},
      {NPY_UINT32, Element::I32},    {NPY_INT64, Element::I64},       {NPY_UINT64, Element::I64},
      {NPY_FLOAT16, Element::F16},   {NPY_FLOAT32, Element::F32},     {NPY_FLOAT64, Element::F64},
      {NPY_COMPLEX64, Element::C64}, {NPY_COMPLEX128, Element::C128},
  };
  for (auto [number, element] : types) {
    // The sorts of numeric types need no GIL and ignore their array argument.
    PyArray_Descr *dtype = PyArray_DescrFromType(number);
    const PyArray_ArrFuncs *functions = PyDataType_GetArrFuncs(dtype);
    for (bool stable : {false, true}) {
      NPY_SORTKIND kind = stable ? NPY_STABLESORT : NPY_QUICKSORT;
      setSortHooks(element, PyTypeNum_ISUNSIGNED(number), stable,
                   {functions->sort[kind], functions->argsort[kind]});
    }
    Py_DECREF(dtype);
  }
}

} // namespace refluent

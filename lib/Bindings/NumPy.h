// NumPy's C API, through one table that all files share. Module.cpp defines and fills it.

#ifndef REFLUENT_BINDINGS_NUMPY_H
#define REFLUENT_BINDINGS_NUMPY_H

#include <Python.h>

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define NPY_TARGET_VERSION NPY_2_0_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL refluent_numpy_api
#ifndef REFLUENT_DEFINE_NUMPY_API
#define NO_IMPORT_ARRAY
#endif
#include <numpy/arrayobject.h>

#endif // REFLUENT_BINDINGS_NUMPY_H

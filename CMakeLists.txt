cmake_minimum_required(VERSION 3.26)
project(refluent LANGUAGES C CXX)

option(REFLUENT_IN_PLACE "Write the extension into python/refluent instead of the build tree" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

find_package(Python 3.12 EXACT REQUIRED COMPONENTS Interpreter Development.Module NumPy)
find_package(MLIR REQUIRED CONFIG)
find_package(OpenMP REQUIRED COMPONENTS CXX)
list(APPEND CMAKE_PREFIX_PATH "${Python_SITELIB}/nanobind")
find_package(nanobind CONFIG REQUIRED)
find_program(MLIR_TBLGEN mlir-tblgen HINTS "${LLVM_TOOLS_BINARY_DIR}" REQUIRED)
find_library(OPENBLAS_LIBRARY openblas NAMES libopenblas.so.0 REQUIRED)
find_library(SLEEF_LIBRARY sleef REQUIRED)

# The upstream bindings' library holds a whole MLIR. Linking libMLIR as well would bring a second
# one, with type ids and a pass registry of its own.
set(BINDINGS_DIR "${Python_SITELIB}/mlir/_mlir_libs")
find_library(MLIR_BINDINGS_LIBRARY MLIRPythonCAPI HINTS "${BINDINGS_DIR}" REQUIRED)
find_library(LLVM_LIBRARY NAMES libLLVM.so.19.1 HINTS "${LLVM_LIBRARY_DIR}" REQUIRED)
# These supply what that library leaves out, so they must come after it.
foreach(name OptLib PluginsLib Observers Debug Pass IR Support)
  list(APPEND MLIR_ARCHIVES "${LLVM_LIBRARY_DIR}/libMLIR${name}.a")
endforeach()

add_subdirectory(dialects)
add_subdirectory(lib)

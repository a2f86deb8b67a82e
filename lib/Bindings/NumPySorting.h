// Makes compiled code sort with NumPy's own functions.

#ifndef REFLUENT_BINDINGS_NUMPYSORTING_H
#define REFLUENT_BINDINGS_NUMPYSORTING_H

namespace refluent {

/// NumPy's default sort is not stable, and its order of ties depends on the version and the CPU,
/// so only its own code can reproduce it. Call once, with the GIL, after importing NumPy's API.
void useNumPySorting();

} // namespace refluent

#endif // REFLUENT_BINDINGS_NUMPYSORTING_H

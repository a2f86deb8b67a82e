// Matrix products that are too small or too thin to repay the way BLAS copies both factors.

#ifndef REFLUENT_RUNTIME_ROUTINES_DIRECTPRODUCT_H
#define REFLUENT_RUNTIME_ROUTINES_DIRECTPRODUCT_H

#include "Runtime/Routines/Product.h"

namespace refluent {

/// c = a b, or c += a b, for `float` or `double`. No size is zero, and c's column stride is 1.
/// Does nothing and returns false if BLAS would be faster.
template <typename T>
bool multiplyDirectly(MatrixView<const T> a, MatrixView<const T> b, MatrixView<T> c,
                      bool accumulate);

} // namespace refluent

#endif // REFLUENT_RUNTIME_ROUTINES_DIRECTPRODUCT_H

// Every pass written in C++. They are described in dialects/Passes.td.

#ifndef REFLUENT_SUPPORT_PASSES_H
#define REFLUENT_SUPPORT_PASSES_H

#include "Dialect/RF.h"

namespace mlir::rf {
#define GEN_PASS_DECL
#include "Passes.h.inc"
} // namespace mlir::rf

#endif // REFLUENT_SUPPORT_PASSES_H

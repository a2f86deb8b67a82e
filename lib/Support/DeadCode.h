#ifndef REFLUENT_SUPPORT_DEADCODE_H
#define REFLUENT_SUPPORT_DEADCODE_H

#include "Support/Upstream.h"

namespace mlir::rf {

/// Erases the ops within `root` that have no use and no effect.
inline void eraseUnusedOps(Operation *root) {
  root->walk<WalkOrder::PostOrder, ReverseIterator>([&](Operation *op) {
    if (op != root && isOpTriviallyDead(op))
      op->erase();
  });
}

} // namespace mlir::rf

#endif // REFLUENT_SUPPORT_DEADCODE_H

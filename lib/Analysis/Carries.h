// One way to see how values flow through `scf.if`, `scf.for` and `scf.while`.

#ifndef REFLUENT_ANALYSIS_CARRIES_H
#define REFLUENT_ANALYSIS_CARRIES_H

#include "Support/Upstream.h"

namespace mlir::rf {

/// One carried position: any of the sources may become each of the targets.
struct Carry {
  SmallVector<OpOperand *, 2> sources;
  /// Results and block arguments.
  SmallVector<Value, 2> targets;
};

/// Empty for any other op.
SmallVector<Carry> carriesOf(Operation *op);

/// Every position that the ops in `root` carry.
SmallVector<Carry> carriesWithin(Operation *root);

/// The same, and also each `arith.select` on a scalar condition, which is a branch in all but name.
SmallVector<Carry> choicesWithin(Operation *root);

/// The block arguments that hold values from one trip of a loop to the next.
ValueRange loopState(Operation *loop);

/// Rebuilds `op` without the positions whose targets, which must be unused, satisfy `shouldErase`.
void eraseCarries(Operation *op, function_ref<bool(Value)> shouldErase);

} // namespace mlir::rf

#endif // REFLUENT_ANALYSIS_CARRIES_H

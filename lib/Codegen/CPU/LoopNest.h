// A kernel as the fewest loops that visit its elements, in memory order.

#ifndef REFLUENT_CODEGEN_CPU_LOOPNEST_H
#define REFLUENT_CODEGEN_CPU_LOOPNEST_H

#include "Analysis/KernelLayout.h"

namespace mlir::rf {

/// One bit for each loop of a nest.
using LoopSet = uint64_t;

inline LoopSet only(unsigned loop) { return LoopSet(1) << loop; }

struct Loop {
  OpFoldResult extent;
  bool isReduction;
  /// The kernel's dimension that this loop is, if the body asks for its index.
  std::optional<unsigned> indexedDimension;
  /// One for each operand.
  SmallVector<OpFoldResult> strides;
  SmallVector<int64_t> likelyStrides;
};

struct LoopNest {
  static constexpr unsigned maximumDepth = 64;

  /// Drops unit loops, and collapses neighbours that are contiguous in every operand. A kernel may
  /// have no more than `maximumDepth` other loops.
  LoopNest(const KernelLayout &layout, bool keepOrder);

  LoopSet allLoops() const { return llvm::maskTrailingOnes<LoopSet>(loops.size()); }

  bool variesAlong(Value value, unsigned loop) const {
    return variesWith.lookup(value) & only(loop);
  }

  bool isReduced(unsigned operand) const {
    return llvm::any_of(reductions, [&](const Reduction &r) { return r.operand == operand; });
  }

  Block *body;
  int64_t cost;
  /// Outermost first.
  SmallVector<Loop, 3> loops;
  SmallVector<Reduction> reductions;
  /// An output is updated in some way that is not a known reduction. Iterations then run one at a
  /// time and in order, and no loop counts as a reduction.
  bool isSequential;
  /// The loops on whose index each value of the body depends.
  DenseMap<Value, LoopSet> variesWith;
};

} // namespace mlir::rf

#endif // REFLUENT_CODEGEN_CPU_LOOPNEST_H

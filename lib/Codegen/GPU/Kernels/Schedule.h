// How the iterations of a `linalg.generic` are dealt to threads.

#ifndef REFLUENT_CODEGEN_GPU_KERNELS_SCHEDULE_H
#define REFLUENT_CODEGEN_GPU_KERNELS_SCHEDULE_H

#include "Analysis/KernelLayout.h"

namespace mlir::rf {

/// Loops that step through every operand as a single one would.
struct Axis {
  SmallVector<OpFoldResult> extents;
  /// The innermost of them, whose strides are the axis's.
  unsigned loop;
};

/// Neighbouring threads take neighbouring places along the last axis of `terms`, or along the last
/// of `outputs` if each output has only one thread.
struct Schedule {
  Schedule(const KernelLayout &layout, int64_t team, bool onGrid);

  /// From the outermost in memory to the innermost.
  SmallVector<Axis> outputs, terms;
  /// Empty if the terms must be combined in order, through memory.
  SmallVector<Reduction> reductions;
  /// The threads that share an output's terms: 1, a warp or a block.
  int64_t group = 1;
  int64_t splits = 1;
  /// How many neighbours a thread takes at once, in one access if they are aligned.
  int64_t width = 1;
  /// Whether every count and every offset within an operand fits in 32 bits.
  bool isNarrow;
};

SmallVector<OpFoldResult> extentsOf(ArrayRef<Axis> axes);

} // namespace mlir::rf

#endif // REFLUENT_CODEGEN_GPU_KERNELS_SCHEDULE_H

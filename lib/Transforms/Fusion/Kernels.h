// The kernels of one function, in a form that fusion can edit in place.

#ifndef REFLUENT_TRANSFORMS_FUSION_KERNELS_H
#define REFLUENT_TRANSFORMS_FUSION_KERNELS_H

#include "Analysis/Hazards.h"
#include "Support/Kernel.h"

#include <deque>

namespace mlir::rf {

/// Bounds on a fused kernel. They keep fusion linear in the size of the program, and the kernel's
/// streams within what registers and prefetchers can follow.
constexpr size_t largestBody = 192, mostInputs = 24, mostOutputs = 4;

/// While it is edited, the op may lack an operand for some loop, and its iterator types are stale.
struct EditableKernel {
  /// Null once erased.
  linalg::GenericOp op;
  SmallVector<OpFoldResult> extents;

  SmallVector<Access> inputs();
  SmallVector<Access> outputs();
  Block &body() { return *op.getBody(); }
  size_t bodySize() { return body().getOperations().size(); }
  /// The loops that some output does not move along.
  BitVector reducedLoops();

  Value appendInput(Access access);
  /// The output yields its own block argument, which is returned.
  Value appendOutput(Access access);
  /// The block argument must be unused, and an output must no longer be yielded.
  void eraseOperand(unsigned number);
};

/// The inputs, and what the body gathers from.
SmallVector<Value> readBy(linalg::GenericOp kernel);

/// Whether each iteration has an element of its own.
bool spansAllLoops(Access access);

enum class Overlap {
  None,
  /// In each iteration both touch one element, which no other iteration touches.
  ElementForElement,
  Other,
};

class Kernels {
public:
  explicit Kernels(func::FuncOp function);

  const Hazards hazards;
  /// In the function's order, followed by those that were added.
  std::deque<EditableKernel> all;

  /// Null if `op` is not a kernel.
  EditableKernel *find(Operation *op) const { return byOp.lookup(op); }
  EditableKernel &add(linalg::GenericOp op);

  Strided viewOf(Value memref);
  bool mayOverlap(Value a, Value b);
  /// For two accesses within one loop nest.
  Overlap overlap(Access a, Access b);

  /// The block argument for these elements, which is added if the kernel does not read them yet.
  Value read(EditableKernel &kernel, Access access);

  /// Clones the source's body to the start of the target's, and returns what it yields. `loops`
  /// gives each of the source's loops in terms of the target's.
  SmallVector<Value> cloneBody(EditableKernel &source, ValueRange arguments, AffineMap loops,
                               EditableKernel &target);

  /// Drops outputs that nothing reads or that do not change, and whatever that leaves unused.
  /// Erases the kernel if no output is left.
  void simplify(EditableKernel &kernel);
  void erase(EditableKernel &kernel);

  /// Makes every kernel a valid op again.
  void finish();

private:
  bool sameElements(Access a, Access b);
  bool isNeeded(EditableKernel &kernel, unsigned output);

  DenseMap<Operation *, EditableKernel *> byOp;
  DenseMap<Value, Strided> views;
};

/// Up to `limit` of the uses, through any views, that may read an allocation or pass it on.
SmallVector<OpOperand *> readsOf(Value allocation, size_t limit);

/// Whether the memref is a view of an allocation that nothing reads.
bool isNeverRead(Value memref);

/// Computes temporaries within the kernels that read them.
void inlineProducers(Kernels &kernels);

/// Joins kernels of the same extents into one with several outputs.
void mergeNeighbours(Kernels &kernels);

/// Where a kernel stores one value both in a temporary and elsewhere, as on a tape, makes the
/// temporary's readers read the other place. Returns whether that left any output unread.
bool shareResults(func::FuncOp function);

} // namespace mlir::rf

#endif // REFLUENT_TRANSFORMS_FUSION_KERNELS_H

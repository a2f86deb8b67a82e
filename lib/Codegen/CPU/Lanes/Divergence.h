// Which values differ between lanes, and which branches and loops send them different ways.

#ifndef REFLUENT_CODEGEN_CPU_LANES_DIVERGENCE_H
#define REFLUENT_CODEGEN_CPU_LANES_DIVERGENCE_H

#include "Support/Upstream.h"

namespace mlir::rf {

inline bool isPoison(Value value) { return value.getDefiningOp<ub::PoisonOp>(); }

class Divergence {
public:
  explicit Divergence(scf::ForOp lanes);

  /// False if the lanes that compute the value together, and need it, agree on it. So a loop's
  /// counter may be uniform even though its result is not. A buffer that a lane makes varies.
  /// A tape does not, but the offsets of its rows do.
  bool varies(Value value) const { return varying.contains(value); }

  /// For a branch, a select or a loop.
  bool diverges(Operation *op) const;

  /// How much an integer grows from each lane to the next, if that is a known constant.
  std::optional<int64_t> strideOf(Value value) const;

private:
  void visit(Operation *op);
  std::optional<int64_t> findStride(Operation *op) const;

  DenseSet<Value> varying;
  DenseMap<Value, int64_t> strides;
};

} // namespace mlir::rf

#endif // REFLUENT_CODEGEN_CPU_LANES_DIVERGENCE_H

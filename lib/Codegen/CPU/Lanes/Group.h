// The lanes that run together, and the vectors that hold one value for them all.

#ifndef REFLUENT_CODEGEN_CPU_LANES_GROUP_H
#define REFLUENT_CODEGEN_CPU_LANES_GROUP_H

#include "Codegen/CPU/FlatMemory.h"

namespace mlir::rf {

/// One vector for each register of a group. For complex numbers, all the real parts come first and
/// then all the imaginary ones. LLVM would split one long vector by itself, but would then pack and
/// unpack its masks.
using Pack = SmallVector<Value, 4>;

struct GroupShape {
  int64_t registers, lanesPerRegister;

  int64_t width() const { return registers * lanesPerRegister; }
};

class Group : public GroupShape {
public:
  Group(ImplicitLocOpBuilder &b, GroupShape shape)
      : GroupShape(shape), b(b), lanes(Lanes::full(shape.lanesPerRegister)) {}

  SmallVector<Type> typesOf(Type scalar) const;
  Pack spread(Value scalar) const;
  Pack constant(TypedAttr scalar) const { return spread(b.create<arith::ConstantOp>(scalar)); }
  /// The position of each lane in the group, as i64.
  Pack positions() const;
  /// Between i64 and index.
  Pack cast(const Pack &integers, Type scalar) const;

  /// Applies an op of two operands to each register. `leading` may be its predicate.
  template <typename Op, typename... Leading>
  Pack each(const Pack &lhs, const Pack &rhs, Leading... leading) const {
    Pack results;
    for (auto [x, y] : llvm::zip_equal(lhs, rhs))
      results.push_back(b.createOrFold<Op>(leading..., x, y));
    return results;
  }

  Pack blend(const Pack &mask, const Pack &onTrue, const Pack &onFalse) const;
  /// The lanes of `mask` in which the condition holds, or does not. It may be poison in the others.
  Pack where(const Pack &mask, const Pack &condition) const;
  Pack whereNot(const Pack &mask, const Pack &condition) const;
  /// The bitwise or of all lanes.
  Value any(const Pack &mask) const;

  /// Converts between a pack and one vector for each register, laid out as memory is.
  Value toMemoryOrder(const Pack &pack, int64_t number) const;
  Pack fromMemoryOrder(const Pack &vectors, Type scalar) const;

  ImplicitLocOpBuilder &b;
  /// Those of one register.
  const Lanes lanes;
};

} // namespace mlir::rf

#endif // REFLUENT_CODEGEN_CPU_LANES_GROUP_H

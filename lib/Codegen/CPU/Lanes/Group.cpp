#include "Codegen/CPU/Lanes/Group.h"

using namespace mlir;
using namespace mlir::rf;

SmallVector<Type> Group::typesOf(Type scalar) const {
  if (auto number = dyn_cast<ComplexType>(scalar))
    return SmallVector<Type>(2 * registers, lanes.typeOf(number.getElementType()));
  return SmallVector<Type>(registers, lanes.typeOf(scalar));
}

Pack Group::spread(Value scalar) const {
  auto number = dyn_cast<ComplexType>(scalar.getType());
  if (!number)
    return Pack(registers, lanes.spread(b, scalar));
  Pack parts = spread(b.create<complex::ReOp>(number.getElementType(), scalar));
  parts.append(spread(b.create<complex::ImOp>(number.getElementType(), scalar)));
  return parts;
}

Pack Group::positions() const {
  Pack starts;
  for (int64_t start = 0; start < width(); start += lanesPerRegister)
    starts.push_back(lanes.spread(b, b.create<arith::ConstantIntOp>(start, 64)));
  return each<arith::AddIOp>(starts, Pack(registers, lanes.trips(b, b.getI64Type())));
}

Pack Group::cast(const Pack &integers, Type scalar) const {
  return llvm::map_to_vector<4>(integers, [&](Value vector) -> Value {
    return b.createOrFold<arith::IndexCastOp>(lanes.typeOf(scalar), vector);
  });
}

Pack Group::blend(const Pack &mask, const Pack &onTrue, const Pack &onFalse) const {
  Pack results;
  for (auto [number, x, y] : llvm::enumerate(onTrue, onFalse))
    results.push_back(b.create<arith::SelectOp>(mask[number % mask.size()], x, y));
  return results;
}

Pack Group::where(const Pack &mask, const Pack &condition) const {
  return blend(mask, condition, constant(b.getBoolAttr(false)));
}

Pack Group::whereNot(const Pack &mask, const Pack &condition) const {
  return where(mask, each<arith::XOrIOp>(condition, constant(b.getBoolAttr(true))));
}

Value Group::any(const Pack &mask) const {
  Value merged = mask.front();
  for (Value next : llvm::drop_begin(mask))
    merged = b.create<arith::OrIOp>(merged, next);
  return b.create<vector::ReductionOp>(vector::CombiningKind::OR, merged);
}

Value Group::toMemoryOrder(const Pack &pack, int64_t number) const {
  bool isComplex = std::ssize(pack) > registers;
  return isComplex ? interleave(b, pack[number], pack[registers + number]) : pack[number];
}

Pack Group::fromMemoryOrder(const Pack &vectors, Type scalar) const {
  if (!isa<ComplexType>(scalar))
    return vectors;
  Pack parts;
  for (int64_t part : {0, 1})
    for (Value numbers : vectors)
      parts.push_back(takePart(b, numbers, part));
  return parts;
}

#include "Codegen/CPU/FlatMemory.h"

using namespace mlir;
using namespace mlir::rf;

static Value zeroOf(ImplicitLocOpBuilder &b, Type type) {
  return b.create<arith::ConstantOp>(b.getZeroAttr(type));
}

static Value maskOf(ImplicitLocOpBuilder &b, const Lanes &lanes) {
  return lanes.mask ? lanes.mask : lanes.spread(b, b.create<arith::ConstantIntOp>(1, 1));
}

static Value offsetsOf(ImplicitLocOpBuilder &b, OpFoldResult stride, const Lanes &lanes) {
  Value step = b.createOrFold<arith::IndexCastOp>(b.getI64Type(), indexValue(b, stride));
  return b.createOrFold<arith::MulIOp>(lanes.trips(b, b.getI64Type()), lanes.spread(b, step));
}

Value Lanes::spread(ImplicitLocOpBuilder &b, Value value) const {
  if (count == 1 || isa<VectorType>(value.getType()))
    return value;
  auto type = cast<VectorType>(typeOf(value.getType()));
  if (TypedAttr constant; matchPattern(value, m_Constant(&constant)))
    return b.create<arith::ConstantOp>(DenseElementsAttr::get(type, Attribute(constant)));
  return b.create<vector::BroadcastOp>(type, value);
}

Value Lanes::trips(ImplicitLocOpBuilder &b, Type integer) const {
  SmallVector<Attribute> numbers;
  for (int64_t lane = 0; lane < count; ++lane)
    numbers.push_back(b.getIntegerAttr(integer, std::min(lane, active - 1)));
  return b.create<arith::ConstantOp>(
      DenseElementsAttr::get(VectorType::get(count, integer), numbers));
}

Value rf::sliceLanes(ImplicitLocOpBuilder &b, Value vector, int64_t first, int64_t count) {
  int64_t available = cast<VectorType>(vector.getType()).getNumElements();
  if (first == 0 && count == available)
    return vector;
  SmallVector<int64_t> picks;
  for (int64_t lane = first; lane < first + count; ++lane)
    picks.push_back(std::min(lane, available - 1));
  return b.create<vector::ShuffleOp>(vector, vector, picks);
}

FlatMemory::FlatMemory(ImplicitLocOpBuilder &b, Value base) : stored(getElementTypeOrSelf(base)) {
  Value unbounded = b.create<arith::ConstantIndexOp>(std::numeric_limits<int64_t>::max());
  memref = b.create<memref::ReinterpretCastOp>(MemRefType::get(ShapedType::kDynamic, stored), base,
                                               b.getIndexAttr(0), ArrayRef<OpFoldResult>{unbounded},
                                               ArrayRef<OpFoldResult>{b.getIndexAttr(1)});
  holdsBooleans = stored.isInteger(1);
  if (!holdsBooleans)
    return;
  stored = b.getI8Type();
  Type bytes = MemRefType::get(ShapedType::kDynamic, stored);
  memref = b.create<UnrealizedConversionCastOp>(bytes, memref).getResult(0);
}

Value FlatMemory::fromStored(ImplicitLocOpBuilder &b, Value value, const Lanes &lanes) const {
  if (!holdsBooleans)
    return value;
  return b.create<arith::CmpIOp>(arith::CmpIPredicate::ne, value, zeroOf(b, lanes.typeOf(stored)));
}

Value FlatMemory::load(ImplicitLocOpBuilder &b, OpFoldResult first, OpFoldResult stride,
                       const Lanes &lanes) const {
  if (lanes.count > 1 && !isConstantIntValue(stride, 1))
    return gather(b, first, offsetsOf(b, stride, lanes), lanes);
  Value index = indexValue(b, first), value;
  if (lanes.count == 1) {
    value = b.create<memref::LoadOp>(memref, index);
  } else if (auto type = VectorType::get(lanes.active, stored); lanes.mask) {
    value = b.create<vector::MaskedLoadOp>(type, memref, index, lanes.mask, zeroOf(b, type));
  } else {
    // LLVM splits a short vector into plain moves. Unlike masked ones, those are fast everywhere.
    value = sliceLanes(b, b.create<vector::LoadOp>(type, memref, index), 0, lanes.count);
  }
  return fromStored(b, value, lanes);
}

Value FlatMemory::gather(ImplicitLocOpBuilder &b, OpFoldResult first, Value offsets,
                         const Lanes &lanes) const {
  Type type = lanes.typeOf(stored);
  Value index = indexValue(b, first), mask = maskOf(b, lanes);
  Value value = b.create<vector::GatherOp>(type, memref, index, offsets, mask, zeroOf(b, type));
  return fromStored(b, value, lanes);
}

void FlatMemory::store(ImplicitLocOpBuilder &b, Value value, OpFoldResult first,
                       OpFoldResult stride, const Lanes &lanes) const {
  value = lanes.spread(b, value);
  if (holdsBooleans)
    value = b.create<arith::ExtUIOp>(lanes.typeOf(stored), value);
  Value index = indexValue(b, first);
  if (lanes.count == 1) {
    b.create<memref::StoreOp>(value, memref, index);
  } else if (!isConstantIntValue(stride, 1)) {
    Value offsets = offsetsOf(b, stride, lanes);
    b.create<vector::ScatterOp>(memref, index, offsets, maskOf(b, lanes), value);
  } else if (lanes.mask) {
    b.create<vector::MaskedStoreOp>(memref, index, lanes.mask, value);
  } else {
    b.create<vector::StoreOp>(sliceLanes(b, value, 0, lanes.active), memref, index);
  }
}

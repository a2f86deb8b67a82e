// The buffers and tapes that the lanes of a group make, which are merged into one of each.

#include "Codegen/CPU/Lanes/GroupEmitter.h"
#include "Codegen/CPU/Lanes/Plan.h"
#include "Dialect/RF.h"
#include "Runtime/Tape.h"
#include "Support/RuntimeCalls.h"

using namespace mlir;
using namespace mlir::rf;

/// Each element of a lane's buffer becomes a row with a place for every lane.
void GroupEmitter::emitBuffer(memref::AllocOp op, const Pack &mask) {
  Type element = op.getType().getElementType();
  int64_t most = mostGroupBytes / byteWidth(element);
  OpFoldResult count = b.getIndexAttr(group.width());
  for (OpFoldResult size : op.getMixedSizes()) {
    if (auto dynamic = dyn_cast<Value>(size))
      retry.giveUpAbove(cast<Value>(size = uniformOf(dynamic)), most);
    count = multiplyIndices(b, count, size);
    if (auto dynamic = dyn_cast<Value>(count))
      retry.giveUpAbove(dynamic, most);
  }
  firsts.map(op.getResult(), b.create<memref::AllocOp>(ArrayRef(count), element));
  owners[op] = mask;
}

/// A row of the group's tape holds that row of every lane, one after another.
void GroupEmitter::emitTape(func::CallOp op) {
  Value row = b.createOrFold<arith::MulIOp>(uniformOf(op.getOperand(0)),
                                            b.create<arith::ConstantIntOp>(group.width(), 64));
  b.clone(*op, firsts)->setOperand(0, row);
}

/// Lanes may want different rows. Those in one chunk share its origin, so each trip of the loop
/// that this emits serves all the lanes in the highest chunk that is left.
void GroupEmitter::emitSlot(func::CallOp op, const Pack &mask) {
  auto integer = [&](int64_t value) { return b.create<arith::ConstantIntOp>(value, 64); };
  Value tape = uniformOf(op.getOperand(0));
  int64_t laneRow = *getConstantIntValue(op.getOperand(2)), row = laneRow * group.width();
  int64_t rowBytes = row * byteWidth(tape.getType());
  Pack index = packOf(op.getOperand(1)), zeros = group.spread(integer(0));
  Pack rounded = group.each<arith::OrIOp>(
      index, group.spread(integer(refluent::Tape::firstChunkMask(rowBytes))));

  Pack state = mask;
  state.append(zeros);
  auto loop = b.create<scf::WhileOp>(ValueRange(state).getTypes(), state, nullptr, nullptr);
  b.setInsertionPointToEnd(loop.getAfterBody());
  b.create<scf::YieldOp>(loop.getAfterArguments());
  b.setInsertionPointToEnd(loop.getBeforeBody());
  ValueRange carried = loop.getBeforeArguments();
  Pack left = carried.take_front(group.registers), origins = carried.take_back(group.registers);
  // This has the leading bit of the highest index, so it is a row of the same chunk.
  Value highest = group.any(group.blend(left, rounded, zeros));
  retry.giveUpAbove(highest, mostGroupBytes / std::max<int64_t>(rowBytes, 1));
  Value offset =
      callService(b, Service::Slot, {tape, highest, integer(row)}, b.getIndexType()).getResult(0);
  Value origin = b.create<arith::SubIOp>(b.create<arith::IndexCastOp>(b.getI64Type(), offset),
                                         b.create<arith::MulIOp>(highest, integer(row)));
  Pack isLower =
      group.each<arith::CmpIOp>(group.each<arith::XOrIOp>(rounded, group.spread(highest)), rounded,
                                arith::CmpIPredicate::sgt);
  Pack lower = state = group.where(left, isLower);
  state.append(group.blend(left, group.spread(origin), origins));
  b.create<scf::ConditionOp>(group.any(lower), state);
  b.setInsertionPointAfter(loop);

  Pack within = group.each<arith::AddIOp>(
      group.each<arith::MulIOp>(index, group.spread(integer(row))),
      group.each<arith::MulIOp>(group.positions(), group.spread(integer(laneRow))));
  origins = ValueRange(loop.getResults()).take_back(group.registers);
  packs[op.getResult(0)] = group.cast(group.each<arith::AddIOp>(origins, within), b.getIndexType());
}

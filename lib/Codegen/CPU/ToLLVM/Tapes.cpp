// Finds a tape's rows inline, by the table that Runtime/Tape.h describes.

#include "Codegen/CPU/ToLLVM/Steps.h"
#include "Dialect/RF.h"
#include "Runtime/Tape.h"
#include "Support/RuntimeCalls.h"

using namespace mlir;
using namespace mlir::rf;
using refluent::Tape;

static LogicalResult lowerTape(Frame &frame, func::CallOp call) {
  auto type = call.getNumResults() == 1 ? dyn_cast<MemRefType>(call.getType(0)) : nullptr;
  if (!type || type.getRank() != 0 || call.getNumOperands() != 2 ||
      !llvm::all_of(call.getOperandTypes(), [](Type type) { return type.isInteger(64); }))
    return call.emitError("expected two operands of type i64, and a memref of rank 0");
  LLVM::CallOp made = frame.callRuntime(
      "refluent_make_tape", frame.pointerType,
      {frame.call, call.getOperand(0), frame.word(byteWidth(type)), call.getOperand(1)});
  frame.calleeOf(made).setResultAttr(0, LLVM::LLVMDialect::getNoAliasAttrName(),
                                     frame.getUnitAttr());
  frame.leaveOutOfMemoryIf(frame.create<LLVM::ICmpOp>(
      LLVM::ICmpPredicate::eq, made.getResult(), frame.create<LLVM::ZeroOp>(frame.pointerType)));
  call.getResult(0).replaceAllUsesWith(frame.join(type, {made.getResult()}));
  return success();
}

static Value isAbsent(Frame &frame, Value origin) {
  return frame.create<LLVM::ICmpOp>(LLVM::ICmpPredicate::eq, origin, frame.word(Tape::absent));
}

static Value grow(Frame &frame, Value table, Value index) {
  LLVM::CallOp call = frame.callRuntime("refluent_grow_tape", frame.wordType, {table, index});
  LLVM::LLVMFuncOp callee = frame.calleeOf(call);
  callee.setPassthroughAttr(frame.getStrArrayAttr({"cold", "nounwind"}));
  // What a loop holds of other arrays can then stay in registers.
  using enum LLVM::ModRefInfo;
  callee.setMemoryAttr(LLVM::MemoryEffectsAttr::get(frame.getContext(), /*other=*/NoModRef,
                                                    /*argMem=*/ModRef, /*inaccessibleMem=*/ModRef));
  frame.leaveOutOfMemoryIf(isAbsent(frame, call.getResult()));
  return call.getResult();
}

static LogicalResult lowerSlot(Frame &frame, func::CallOp call) {
  if (call.getNumOperands() != 3 || !isa<MemRefType>(call.getOperand(0).getType()) ||
      !call.getOperand(1).getType().isInteger(64) || !getConstantIntValue(call.getOperand(2)) ||
      call.getNumResults() != 1 || !call.getType(0).isIndex())
    return call.emitError("expected a tape, an i64 and a constant, and a result of type index");
  Value tape = call.getOperand(0), index = call.getOperand(1);
  uint64_t rowElements = *getConstantIntValue(call.getOperand(2));
  uint64_t rowBytes = llvm::SaturatingMultiply<uint64_t>(rowElements, byteWidth(tape.getType()));

  Value table = frame.split(tape).base;
  Value chunk = frame.create<LLVM::CountLeadingZerosOp>(
      frame.wordType, frame.create<LLVM::OrOp>(index, frame.word(Tape::firstChunkMask(rowBytes))),
      /*is_zero_poison=*/false);
  static_assert(offsetof(Tape, origins) == 0);
  Value entry = frame.create<LLVM::GEPOp>(frame.pointerType, frame.wordType, table, chunk);
  Value known = frame.loadWord(frame.wordType, entry, 0);
  auto branch = frame.create<scf::IfOp>(frame.wordType, isAbsent(frame, known),
                                        /*withElseRegion=*/true);
  frame.setInsertionPointToStart(branch.thenBlock());
  frame.create<scf::YieldOp>(grow(frame, table, index));
  frame.setInsertionPointToStart(branch.elseBlock());
  frame.create<scf::YieldOp>(known);

  frame.moveTo(call);
  Value offset = frame.create<LLVM::AddOp>(
      branch.getResult(0), frame.create<LLVM::MulOp>(index, frame.word(rowElements)));
  call.getResult(0).replaceAllUsesWith(frame.castTo(call.getType(0), offset));
  return success();
}

LogicalResult rf::lowerTapes(Frame &frame) {
  WalkResult result = frame.function.walk([&](func::CallOp call) -> WalkResult {
    if (!isTapeCall(call))
      return success();
    frame.moveTo(call);
    if (failed(isCallOf(call, Service::Tape) ? lowerTape(frame, call) : lowerSlot(frame, call)))
      return failure();
    call.erase();
    return success();
  });
  return failure(result.wasInterrupted());
}

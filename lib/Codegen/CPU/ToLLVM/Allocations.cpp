#include "Codegen/CPU/ToLLVM/Steps.h"
#include "Dialect/RF.h"
#include "Runtime/Memory.h"
#include "Runtime/Services.h"

using namespace mlir;
using namespace mlir::rf;

static int64_t elementBytes(MemRefType type) {
  auto vector = dyn_cast<VectorType>(type.getElementType());
  return vector ? llvm::PowerOf2Ceil(vector.getNumElements() * byteWidth(vector)) : byteWidth(type);
}

/// An overflow gives a size that no allocation can have.
static Value multiplySaturating(Frame &frame, Value lhs, Value rhs) {
  auto pairType =
      LLVM::LLVMStructType::getLiteral(frame.getContext(), {frame.wordType, frame.getI1Type()});
  Value pair = frame.create<LLVM::UMulWithOverflowOp>(pairType, lhs, rhs);
  Value product = frame.create<LLVM::ExtractValueOp>(pair, 0);
  Value overflowed = frame.create<LLVM::ExtractValueOp>(pair, 1);
  return frame.create<LLVM::SelectOp>(overflowed, frame.word(-1), product);
}

static Value allocate(Frame &frame, Value bytes) {
  LLVM::CallOp call =
      frame.callRuntime("refluent_allocate", frame.pointerType, {frame.call, bytes});
  LLVM::LLVMFuncOp callee = frame.calleeOf(call);
  callee.setResultAttr(0, LLVM::LLVMDialect::getNoAliasAttrName(), frame.getUnitAttr());
  callee.setResultAttr(0, LLVM::LLVMDialect::getAlignAttrName(),
                       frame.getI64IntegerAttr(refluent::blockAlignment));

  Value null = frame.create<LLVM::ZeroOp>(frame.pointerType);
  Value isNull = frame.create<LLVM::ICmpOp>(LLVM::ICmpPredicate::eq, call.getResult(), null);
  frame.leaveOutOfMemoryIf(isNull);
  return call.getResult();
}

static LogicalResult lower(Frame &frame, memref::AllocOp op) {
  MemRefType type = op.getType();
  if (!type.getLayout().isIdentity())
    return op.emitError("only a dense, row-major buffer can be allocated");
  frame.moveTo(op);
  MemRefParts parts;
  uint64_t staticBytes = elementBytes(type);
  auto dynamicSize = op.getDynamicSizes().begin();
  for (int64_t size : type.getShape()) {
    bool isDynamic = ShapedType::isDynamic(size);
    parts.sizes.push_back(isDynamic ? frame.toLLVM(*dynamicSize++) : frame.word(size));
    staticBytes = llvm::SaturatingMultiply<uint64_t>(staticBytes, isDynamic ? 1 : size);
  }
  Value bytes = frame.word(staticBytes), stride = frame.word(1);
  parts.strides.resize(type.getRank());
  for (int64_t axis = type.getRank() - 1; axis >= 0; --axis) {
    parts.strides[axis] = stride;
    stride = frame.create<LLVM::MulOp>(stride, parts.sizes[axis]);
    if (type.isDynamicDim(axis))
      bytes = multiplySaturating(frame, bytes, parts.sizes[axis]);
  }
  parts.base = allocate(frame, bytes);
  op.replaceAllUsesWith(frame.join(type, parts));
  op.erase();
  return success();
}

static LogicalResult lower(Frame &frame, memref::DeallocOp op) {
  if (!isa<MemRefType>(op.getMemref().getType()))
    return op.emitError("only a ranked buffer can be freed");
  frame.moveTo(op);
  frame.callRuntime("refluent_free", Type(), {frame.call, frame.split(op.getMemref()).base});
  op.erase();
  return success();
}

/// Anywhere else, a stack buffer would take more stack on every trip of a loop.
static LogicalResult lower(Frame &frame, memref::AllocaOp op) {
  if (op->getNumOperands() != 0)
    return op.emitError("a buffer on the stack must have a static size");
  if (op.getType().getNumElements() * elementBytes(op.getType()) >= refluent::blockAlignment)
    op.setAlignment(std::max<uint64_t>(op.getAlignment().value_or(0), refluent::blockAlignment));
  Block &start = frame.function.front();
  if (op != &start.front())
    op->moveBefore(&start.front());
  return success();
}

LogicalResult rf::lowerAllocations(Frame &frame) {
  WalkResult result = frame.function.walk([&](Operation *op) -> WalkResult {
    return TypeSwitch<Operation *, LogicalResult>(op)
        .Case<memref::AllocOp, memref::DeallocOp, memref::AllocaOp>(
            [&](auto op) { return lower(frame, op); })
        .Default([](Operation *) { return success(); });
  });
  return failure(result.wasInterrupted());
}

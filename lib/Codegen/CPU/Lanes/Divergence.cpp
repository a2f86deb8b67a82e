#include "Codegen/CPU/Lanes/Divergence.h"

#include "Analysis/Carries.h"
#include "Support/RuntimeCalls.h"

using namespace mlir;
using namespace mlir::rf;

Divergence::Divergence(scf::ForOp lanes) {
  varying.insert(lanes.getInductionVar());
  for (size_t known = 0; std::exchange(known, varying.size()) != varying.size();)
    lanes.getBody()->walk([&](Operation *op) { visit(op); });

  strides[lanes.getInductionVar()] = 1;
  lanes.getBody()->walk([&](Operation *op) {
    if (std::optional<int64_t> stride = findStride(op); stride && varies(op->getResult(0)))
      strides[op->getResult(0)] = *stride;
  });
}

bool Divergence::diverges(Operation *op) const {
  if (auto loop = dyn_cast<scf::ForOp>(op))
    return varies(loop.getLowerBound()) || varies(loop.getUpperBound()) || varies(loop.getStep());
  if (auto loop = dyn_cast<scf::WhileOp>(op))
    return varies(loop.getConditionOp().getCondition());
  return varies(op->getOperand(0));
}

void Divergence::visit(Operation *op) {
  auto isVarying = [&](Value value) { return varies(value); };
  SmallVector<Carry> carries = carriesOf(op);
  if (isa<arith::SelectOp>(op)) {
    carries.push_back({{&op->getOpOperand(1), &op->getOpOperand(2)}, {op->getResult(0)}});
  } else if (auto loop = dyn_cast<scf::ForOp>(op)) {
    if (varies(loop.getLowerBound()) || varies(loop.getStep()))
      varying.insert(loop.getInductionVar());
  } else if (!isa<scf::IfOp, scf::WhileOp>(op)) {
    if (isa<memref::AllocOp>(op) || isCallOf(op, Service::Slot) ||
        llvm::any_of(op->getOperands(), isVarying))
      varying.insert(op->result_begin(), op->result_end());
    return;
  }
  for (Carry &carry : carries) {
    auto sources = llvm::map_range(carry.sources, std::mem_fn(&OpOperand::get));
    bool hasOneSide = isa<scf::IfOp, arith::SelectOp>(op) && llvm::any_of(sources, isPoison);
    for (Value target : carry.targets)
      if (llvm::any_of(sources, isVarying) ||
          (isa<OpResult>(target) && diverges(op) && !hasOneSide))
        varying.insert(target);
  }
}

std::optional<int64_t> Divergence::strideOf(Value value) const {
  if (!varies(value))
    return 0;
  auto found = strides.find(value);
  return found == strides.end() ? std::nullopt : std::optional(found->second);
}

std::optional<int64_t> Divergence::findStride(Operation *op) const {
  if (!isa<arith::IndexCastOp, arith::AddIOp, arith::SubIOp>(op))
    return std::nullopt;
  // A narrower integer may wrap between two lanes.
  Type type = op->getResult(0).getType();
  std::optional<int64_t> first = strideOf(op->getOperand(0));
  if (!first || (!type.isIndex() && !type.isInteger(64)))
    return std::nullopt;
  if (isa<arith::IndexCastOp>(op))
    return first;
  std::optional<uint64_t> second = strideOf(op->getOperand(1));
  if (!second)
    return std::nullopt;
  return isa<arith::AddIOp>(op) ? *first + *second : *first - *second;
}

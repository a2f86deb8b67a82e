#include "Codegen/GPU/Placement/Residence.h"

#include "Codegen/GPU/Device.h"

using namespace mlir;
using namespace mlir::rf;

ImplicitLocOpBuilder Launch::builder() const {
  return {region->getLoc(), region->getRegion(0).front().getTerminator()};
}

/// A slot holds an array's address.
static Type storedType(Type type) {
  return isa<MemRefType>(type) ? IndexType::get(type.getContext()) : type;
}

static Value fromStored(ImplicitLocOpBuilder &b, Value stored, Type type) {
  return isa<MemRefType>(type) ? callDevice(b, device::array, stored, type).getResult(0) : stored;
}

int64_t Residence::lazyCost(Operation *op) const {
  int64_t cost = 1;
  for (Value operand : op->getOperands())
    if (isOnDevice(operand))
      cost += lazyCosts.lookup(operand.getDefiningOp());
  return std::min<int64_t>(cost, INT32_MAX);
}

void Residence::makeLazy(Operation *op) {
  int64_t cost = lazyCost(op);
  lazyCosts[op] = cost;
  onDevice.insert(op->result_begin(), op->result_end());
}

SetVector<Value> Residence::leavesOf(ValueRange values) const {
  SetVector<Value> reached(values.begin(), values.end()), leaves;
  for (size_t next = 0; next < reached.size(); ++next) {
    Value value = reached[next];
    Operation *op = value.getDefiningOp();
    if (!isOnDevice(value))
      continue;
    if (lazyCosts.contains(op) && !isa<memref::LoadOp>(op))
      reached.insert(op->operand_begin(), op->operand_end());
    else
      leaves.insert(value);
  }
  return leaves;
}

Launch Residence::startLaunch(Operation *before) {
  ImplicitLocOpBuilder b(before->getLoc(), before);
  auto region = b.create<scf::ExecuteRegionOp>(TypeRange());
  b.createBlock(&region.getRegion());
  b.create<scf::YieldOp>();
  return {region, {}};
}

void Residence::moveInto(Launch &launch, Operation *op) {
  op->walk([&](Operation *inner) {
    for (OpOperand &operand : inner->getOpOperands())
      operand.set(import(launch, operand.get()));
  });
  op->moveBefore(launch.region.getRegion().front().getTerminator());
  onDevice.insert(op->result_begin(), op->result_end());
}

Value Residence::import(Launch &launch, Value value) {
  if (!isOnDevice(value))
    return onHost.contains(value) ? onHost[value] : value;
  if (value.getParentRegion() == &launch.region.getRegion())
    return value;
  if (Value known = launch.imported.lookupOrNull(value))
    return known;
  ImplicitLocOpBuilder b = launch.builder();
  if (Operation *op = value.getDefiningOp(); lazyCosts.contains(op)) {
    IRMapping operands;
    for (Value operand : op->getOperands())
      operands.map(operand, import(launch, operand));
    launch.imported.map(op->getResults(), b.clone(*op, operands)->getResults());
  } else {
    Value stored = b.create<memref::LoadOp>(slotView(b, saved(value), storedType(value.getType())));
    launch.imported.map(value, fromStored(b, stored, value.getType()));
  }
  return launch.imported.lookup(value);
}

/// The kernel that computed the value is made to save it when another first wants it.
int64_t Residence::saved(Value value) {
  if (!slots.contains(value)) {
    Launch home{cast<scf::ExecuteRegionOp>(value.getParentRegion()->getParentOp()), {}};
    store(home, value, slots[value] = newSlots(1));
  }
  return slots[value];
}

void Residence::assignSlot(Value value, int64_t slot) {
  onDevice.insert(value);
  slots[value] = slot;
}

std::optional<int64_t> Residence::slotOf(Value value) const {
  return slots.contains(value) ? std::optional(slots.lookup(value)) : std::nullopt;
}

Value Residence::slotView(ImplicitLocOpBuilder &b, int64_t slot, Type type) {
  if (!slotBuffer) {
    auto atEntry = ImplicitLocOpBuilder::atBlockBegin(function.getLoc(), &function.front());
    slotBuffer = atEntry.create<memref::AllocOp>(MemRefType::get({0}, b.getI8Type()));
  }
  return b.create<memref::ViewOp>(MemRefType::get({}, type), slotBuffer,
                                  indexOf(b, slot * device::slotBytes).get(), ValueRange());
}

void Residence::store(Launch &launch, Value value, int64_t slot) {
  ImplicitLocOpBuilder b = launch.builder();
  if (isa<MemRefType>(value.getType()))
    value = b.create<memref::ExtractAlignedPointerAsIndexOp>(value);
  b.create<memref::StoreOp>(value, slotView(b, slot, value.getType()));
}

void Residence::noteRead(ImplicitLocOpBuilder &b, Value value, Value stored) {
  Value copy = fromStored(b, stored, value.getType());
  onHost[value] = copy;
  readOrDerived.insert(copy);
}

void Residence::readSlots(ImplicitLocOpBuilder &b, ValueRange values, int64_t first) {
  SmallVector<Type> types = llvm::map_to_vector(values.getTypes(), storedType);
  func::CallOp call = callDevice(b, device::read, slotView(b, first, types.front()), types);
  for (auto [value, stored] : llvm::zip(values, call.getResults()))
    noteRead(b, value, stored);
}

void Residence::readLeaf(ImplicitLocOpBuilder &b, Value leaf) {
  auto load = leaf.getDefiningOp<memref::LoadOp>();
  if (!load || !lazyCosts.contains(load))
    return readSlots(b, leaf, saved(leaf));
  Strided view = Strided::of(b, load.getMemRef());
  OpFoldResult offset = view.offset;
  for (auto [index, stride] : llvm::zip(load.getIndices(), view.strides))
    offset = addIndices(b, offset, multiplyIndices(b, index, stride));
  Value element = Strided{view.base, offset, {}, {}}.materialize(b);
  noteRead(b, leaf, callDevice(b, device::read, element, leaf.getType()).getResult(0));
}

Value Residence::hostValue(ImplicitLocOpBuilder &b, Value value) {
  if (isOnDevice(value)) {
    Operation *op = value.getDefiningOp();
    IRMapping operands;
    for (Value operand : op->getOperands())
      operands.map(operand, hostValue(b, operand));
    Operation *copy = b.clone(*op, operands);
    noteFollowsRead(copy->getResults());
    for (auto [result, computed] : llvm::zip(op->getResults(), copy->getResults()))
      onHost.insert({result, computed});
  }
  return onHost.contains(value) ? onHost[value] : value;
}

void Residence::preferHostValues(Operation *op) {
  for (OpOperand &operand : op->getOpOperands())
    if (Value copy = onHost.lookup(operand.get()))
      operand.set(copy);
}

void Residence::leaveBlock(size_t mark) {
  while (onHost.size() > mark)
    onHost.pop_back();
}

void Residence::finish() {
  for (auto [op, cost] : llvm::reverse(lazyCosts))
    op->erase();
  if (!slotBuffer)
    return;
  ImplicitLocOpBuilder b(function.getLoc(), function.front().getTerminator());
  slotBuffer.getResult().setType(MemRefType::get({slotCount * device::slotBytes}, b.getI8Type()));
  b.create<memref::DeallocOp>(slotBuffer);
}

// Where each scalar of a function is, and the kernels that are being gathered.

#ifndef REFLUENT_CODEGEN_GPU_PLACEMENT_RESIDENCE_H
#define REFLUENT_CODEGEN_GPU_PLACEMENT_RESIDENCE_H

#include "Codegen/GPU/Build.h"

namespace mlir::rf {

/// A kernel under construction.
struct Launch {
  explicit operator bool() const { return bool(region); }
  ImplicitLocOpBuilder builder() const;

  scf::ExecuteRegionOp region;
  /// Its own copies of values that are on the device.
  IRMapping imported;
};

/// A value is on the host unless it is recorded here. One on the device is either computed by a
/// kernel, which saves it in a *slot* if another wants it, or is *lazy*: each kernel that wants it
/// computes it again, and so does the host once it has read what the value depends on.
class Residence {
public:
  explicit Residence(func::FuncOp function) : function(function) {}

  bool isOnDevice(Value value) const { return onDevice.contains(value) && !onHost.contains(value); }
  /// Whether the host's value depends on one that it has read from the device.
  bool followsRead(Value value) const { return readOrDerived.contains(value); }
  void noteFollowsRead(ValueRange values) { readOrDerived.insert(values.begin(), values.end()); }

  /// How many ops computing `op` again would take.
  int64_t lazyCost(Operation *op) const;
  void makeLazy(Operation *op);
  /// The lazy loads and the saved values that `values` depend on.
  SetVector<Value> leavesOf(ValueRange values) const;

  Launch startLaunch(Operation *before);
  /// Moves `op` to the end of the kernel.
  void moveInto(Launch &launch, Operation *op);
  /// The value as the kernel sees it.
  Value import(Launch &launch, Value value);

  /// Declares that a slot holds the value from its definition on.
  void assignSlot(Value value, int64_t slot);
  std::optional<int64_t> slotOf(Value value) const;
  int64_t newSlots(int64_t count) { return std::exchange(slotCount, slotCount + count); }
  void store(Launch &launch, Value value, int64_t slot);

  /// Reads consecutive slots as these values.
  void readSlots(ImplicitLocOpBuilder &b, ValueRange values, int64_t first);
  /// Reads a lazy load, or a value that a finished kernel computed.
  void readLeaf(ImplicitLocOpBuilder &b, Value leaf);
  /// The host's copy. A value on the device must have had its leaves read.
  Value hostValue(ImplicitLocOpBuilder &b, Value value);
  /// Makes `op` use the copies that the host already has.
  void preferHostValues(Operation *op);

  /// What the host reads within a block, it knows only there.
  size_t enterBlock() const { return onHost.size(); }
  void leaveBlock(size_t mark);

  /// Erases the lazy ops, and gives the slots their buffer.
  void finish();

private:
  Value slotView(ImplicitLocOpBuilder &b, int64_t slot, Type type);
  int64_t saved(Value value);
  void noteRead(ImplicitLocOpBuilder &b, Value value, Value stored);

  func::FuncOp function;
  DenseSet<Value> onDevice, readOrDerived;
  llvm::MapVector<Value, Value> onHost;
  llvm::MapVector<Operation *, int64_t> lazyCosts;
  DenseMap<Value, int64_t> slots;
  int64_t slotCount = 0;
  memref::AllocOp slotBuffer;
};

} // namespace mlir::rf

#endif // REFLUENT_CODEGEN_GPU_PLACEMENT_RESIDENCE_H

#include "Codegen/CPU/Lanes/Retry.h"

#include "Support/RuntimeCalls.h"

using namespace mlir;
using namespace mlir::rf;

/// In scalar additions. A sample that finds the first lane waiting costs one unit of patience.
static constexpr int64_t workPerSample = 1 << 24;
static constexpr int64_t initialPatience = 16, patienceForProgress = 3;

Retry::Retry(const Group &group, Value firstLane)
    : group(group), b(group.b), firstLane(firstLane) {}

Value Retry::integer(int64_t value) { return b.create<arith::ConstantIntOp>(value, 64); }

Value Retry::makeCounter(int64_t initial) {
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(firstLane.getParentBlock());
  Value counter = b.create<memref::AllocaOp>(MemRefType::get({}, b.getI64Type()));
  b.create<memref::StoreOp>(integer(initial), counter);
  return counter;
}

/// Returns whether the counter has become negative.
Value Retry::add(Value counter, Value amount) {
  Value sum = b.create<arith::AddIOp>(b.create<memref::LoadOp>(counter), amount);
  b.create<memref::StoreOp>(sum, counter);
  return b.create<arith::CmpIOp>(arith::CmpIPredicate::slt, sum, integer(0));
}

void Retry::giveUpIf(Value condition) {
  auto branch = b.create<scf::IfOp>(condition, /*withElseRegion=*/false);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(branch.thenBlock());
  callService(b, Service::Exit, {integer(refluent::retrySite), firstLane});
}

void Retry::giveUpAbove(Value number, int64_t limit) {
  Value most = b.create<arith::ConstantOp>(b.getIntegerAttr(number.getType(), limit));
  giveUpIf(b.create<arith::CmpIOp>(arith::CmpIPredicate::ugt, number, most));
}

void Retry::noteFailure(const Pack &mask) {
  failed = failed.empty() ? mask : group.each<arith::OrIOp>(failed, mask);
}

void Retry::settle() {
  if (!failed.empty())
    giveUpIf(group.any(std::exchange(failed, {})));
}

void Retry::within(function_ref<void()> emit) {
  Pack earlier = std::exchange(failed, {});
  emit();
  settle();
  failed = earlier;
}

void Retry::watchTrip(const Pack &mask, int64_t work) {
  if (!patience) {
    workUntilSample = makeCounter(workPerSample);
    patience = makeCounter(initialPatience);
  }
  auto sample = b.create<scf::IfOp>(add(workUntilSample, integer(-std::max<int64_t>(work, 1))),
                                    /*withElseRegion=*/false);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(sample.thenBlock());
  b.create<memref::StoreOp>(integer(workPerSample), workUntilSample);
  Value isRunning = b.create<vector::ExtractOp>(mask.front(), 0);
  giveUpIf(add(patience,
               b.create<arith::SelectOp>(isRunning, integer(patienceForProgress), integer(-1))));
}

#include "Analysis/Roots.h"
#include "Support/DeadCode.h"
#include "Support/Kernel.h"
#include "Support/Lanes.h"
#include "Support/Passes.h"

namespace mlir::rf {
#define GEN_PASS_DEF_SKEWLOOPS
#include "Passes.h.inc"
} // namespace mlir::rf

using namespace mlir;
using namespace mlir::rf;

namespace {

/// Enough independent chains to hide a store, a load and a few additions.
constexpr int64_t rowsInFlight = 8;
constexpr int64_t shortestRow = 32;
constexpr int64_t largestOffset = 64;

/// An index as `sign * base + offset`. A constant has no base.
struct Subscript {
  Value base;
  int64_t sign = 1, offset = 0;

  static Subscript of(Value index) {
    if (std::optional<int64_t> constant = getConstantIntValue(index))
      return {nullptr, 1, *constant};
    Operation *op = index.getDefiningOp();
    if (isa_and_nonnull<arith::IndexCastOp>(op) && op->getOperand(0).getType().isInteger(64))
      return of(op->getOperand(0));
    if (!isa_and_nonnull<arith::AddIOp, arith::SubIOp>(op))
      return {index};
    Subscript lhs = of(op->getOperand(0)), rhs = of(op->getOperand(1));
    auto isModest = [](int64_t offset) { return offset > INT32_MIN && offset < INT32_MAX; };
    if ((lhs.base && rhs.base) || !isModest(lhs.offset) || !isModest(rhs.offset))
      return {index};
    int64_t factor = isa<arith::SubIOp>(op) ? -1 : 1;
    return {lhs.base ? lhs.base : rhs.base, lhs.base ? lhs.sign : factor * rhs.sign,
            lhs.offset + factor * rhs.offset};
  }
};

struct ElementAccess {
  Operation *op;
  Value memref;
  SmallVector<Subscript> subscripts;
  bool isStore;
};

/// Whether different indices are different elements.
bool hasDistinctElements(MemRefType type) {
  if (type.getLayout().isIdentity())
    return true;
  auto [strides, offset] = getStridesAndOffset(type);
  if (!type.hasStaticShape() || llvm::any_of(strides, ShapedType::isDynamic))
    return false;
  SmallVector<std::pair<int64_t, int64_t>> axes;
  for (auto [stride, size] : llvm::zip(strides, type.getShape()))
    axes.emplace_back(std::abs(stride), size);
  llvm::sort(axes);
  int64_t reach = 0;
  for (auto [stride, size] : axes) {
    if (size > 1 && stride <= reach)
      return false;
    reach += stride * (size - 1);
  }
  return true;
}

/// Whether two accesses of one memref touch different elements on the same trip.
bool areApart(const ElementAccess &a, const ElementAccess &b) {
  return llvm::any_of(llvm::zip(a.subscripts, b.subscripts), [](auto pair) {
    auto [x, y] = pair;
    return x.base == y.base && x.sign == y.sign && x.offset != y.offset;
  });
}

Value asIndex(ImplicitLocOpBuilder &b, Value integer) {
  return b.createOrFold<arith::IndexCastOp>(b.getIndexType(), integer);
}

bool countsFromZero(scf::ForOp loop) {
  return !loop.getNumResults() && loop.getInductionVar().getType().isInteger(64) &&
         isConstantIntValue(loop.getLowerBound(), 0) && isConstantIntValue(loop.getStep(), 1);
}

class Nest {
public:
  Nest(scf::ForOp rows, scf::ForOp columns, const Roots &roots)
      : rows(rows), columns(columns), roots(roots) {}

  /// How many columns each row must trail the one above it. None if skewing is unsafe or useless.
  std::optional<int64_t> findLag() {
    if (!collectAccesses())
      return std::nullopt;
    for (const ElementAccess &store : accesses)
      for (const ElementAccess &other : accesses)
        if (store.isStore && roots.mayAlias(store.memref, other.memref) && !order(store, other))
          return std::nullopt;
    return hasRecurrence ? std::optional<int64_t>(llvm::PowerOf2Ceil(lag)) : std::nullopt;
  }

  void skew(int64_t trail) {
    ImplicitLocOpBuilder b(rows.getLoc(), rows);
    auto constant = [&](int64_t value) -> Value {
      return b.create<arith::ConstantIntOp>(value, 64);
    };
    Value zero = constant(0), one = constant(1), band = constant(rowsInFlight);
    Value width = columns.getUpperBound();
    auto bands = b.create<scf::ForOp>(zero, rows.getUpperBound(), band);
    b.setInsertionPointToStart(bands.getBody());
    Value top = bands.getInductionVar();
    Value height =
        b.create<arith::MinSIOp>(b.create<arith::SubIOp>(rows.getUpperBound(), top), band);
    Value stepCount = b.create<arith::AddIOp>(width, constant(trail * (rowsInFlight - 1)));
    auto steps = b.create<scf::ForOp>(zero, stepCount, one);
    b.setInsertionPointToStart(steps.getBody());
    Value step = steps.getInductionVar();

    // Row r is at column step - r * lag. These are the rows for which that lies in the loop.
    Value shift = constant(llvm::Log2_64(trail));
    auto rowsReaching = [&](Value column) -> Value {
      Value behind = b.create<arith::SubIOp>(step, column);
      return b.create<arith::AddIOp>(b.create<arith::ShRSIOp>(behind, shift), one);
    };
    Value first = b.create<arith::MaxSIOp>(rowsReaching(width), zero);
    Value end = b.create<arith::MinSIOp>(rowsReaching(zero), height);
    Value active = b.create<arith::MinSIOp>(b.create<arith::SubIOp>(end, first), band);

    Wave wave{top, step, trail};
    // With a constant count, LLVM unrolls the common case.
    Value isFull = b.create<arith::CmpIOp>(arith::CmpIPredicate::eq, active, band);
    auto branch = b.create<scf::IfOp>(isFull, /*withElseRegion=*/true);
    b.setInsertionPointToStart(branch.thenBlock());
    if (suitsVectors())
      emitKernel(b, wave);
    else
      emitRows(b, wave, zero, band);
    b.setInsertionPointToStart(branch.elseBlock());
    emitRows(b, wave, first, active);
    rows.erase();
  }

private:
  /// The elements that run together. A lane's row is `top + lane`, and its column is
  /// `step - lane * trail`.
  struct Wave {
    Value top, step;
    int64_t trail;
  };

  /// A lane's element lies `position + lane * stride` from the start of `view`.
  struct Address {
    Strided view;
    OpFoldResult position, stride;
  };

  SmallVector<Operation *> opsOfTrip() {
    SmallVector<Operation *> ops;
    for (scf::ForOp loop : {rows, columns})
      for (Operation &op : loop.getBody()->without_terminator())
        if (&op != columns)
          ops.push_back(&op);
    return ops;
  }

  IRMapping countersOf(ImplicitLocOpBuilder &b, Wave wave, Value lane) {
    Value behind = b.create<arith::MulIOp>(lane, b.create<arith::ConstantIntOp>(wave.trail, 64));
    IRMapping mapping;
    mapping.map(rows.getInductionVar(), b.create<arith::AddIOp>(wave.top, lane));
    mapping.map(columns.getInductionVar(), b.create<arith::SubIOp>(wave.step, behind));
    return mapping;
  }

  void emitRows(ImplicitLocOpBuilder &b, Wave wave, Value start, Value count) {
    Value zero = b.create<arith::ConstantIntOp>(0, 64), one = b.create<arith::ConstantIntOp>(1, 64);
    auto lanes = b.create<scf::ForOp>(zero, count, one);
    b.setInsertionPointToStart(lanes.getBody());
    Value lane = b.createOrFold<arith::AddIOp>(lanes.getInductionVar(), start);
    IRMapping mapping = countersOf(b, wave, lane);
    for (Operation *op : opsOfTrip())
      b.clone(*op, mapping);
    for (const ElementAccess &access : accesses)
      if (isLinear(access))
        flatten(access, mapping.lookup(access.op), wave, lane);
  }

  /// Whether a trip can be the body of a kernel, and has math that repays gathering its operands.
  bool suitsVectors() {
    SmallVector<Operation *> ops = opsOfTrip();
    if (llvm::any_of(ops, std::mem_fn(&Operation::getNumRegions)) ||
        llvm::none_of(ops, isTranscendental))
      return false;
    // A kernel reads all of its inputs first, and writes its outputs in no particular order.
    for (auto [i, access] : llvm::enumerate(accesses))
      if (!isLinear(access) ||
          llvm::any_of(ArrayRef(accesses).take_front(i), [&](const ElementAccess &earlier) {
            return earlier.isStore && earlier.memref == access.memref && !areApart(earlier, access);
          }))
        return false;
    return true;
  }

  void emitKernel(ImplicitLocOpBuilder &b, Wave wave) {
    OpFoldResult count = b.getIndexAttr(rowsInFlight);
    SmallVector<Access> inputs, outputs;
    for (const ElementAccess &access : accesses) {
      auto [view, position, stride] = addressOf(b, access, wave);
      Strided lanes{view.base, addIndices(b, view.offset, position), {count}, {stride}};
      (access.isStore ? outputs : inputs).push_back({lanes.materialize(b), b.getDimIdentityMap()});
    }
    auto body = [&](ImplicitLocOpBuilder &inner, ValueRange elements) {
      Value lane = inner.create<linalg::IndexOp>(0);
      IRMapping mapping =
          countersOf(inner, wave, inner.create<arith::IndexCastOp>(inner.getI64Type(), lane));
      SmallVector<Value> stored;
      size_t nextInput = 0;
      for (Operation *op : opsOfTrip()) {
        if (isa<memref::LoadOp>(op))
          mapping.map(op->getResult(0), elements[nextInput++]);
        else if (auto store = dyn_cast<memref::StoreOp>(op))
          stored.push_back(mapping.lookupOrDefault(store.getValue()));
        else
          inner.clone(*op, mapping);
      }
      return stored;
    };
    eraseUnusedOps(buildKernel(b, count, utils::IteratorType::parallel, inputs, outputs, body));
  }

  bool isLinear(const ElementAccess &access) {
    return rows.isDefinedOutsideOfLoop(access.memref) &&
           llvm::all_of(access.subscripts, [&](const Subscript &subscript) {
             return !subscript.base || subscript.base == rows.getInductionVar() ||
                    subscript.base == columns.getInductionVar();
           });
  }

  Address addressOf(ImplicitLocOpBuilder &b, const ElementAccess &access, Wave wave) {
    auto addScaled = [&](OpFoldResult &sum, OpFoldResult value, OpFoldResult stride, int64_t by) {
      sum = addIndices(b, sum,
                       multiplyIndices(b, value, multiplyIndices(b, stride, b.getIndexAttr(by))));
    };
    OpFoldResult one = b.getIndexAttr(1);
    Address address{Strided::of(b, access.memref), b.getIndexAttr(0), b.getIndexAttr(0)};
    for (auto [subscript, stride] : llvm::zip(access.subscripts, address.view.strides)) {
      addScaled(address.position, one, stride, subscript.offset);
      if (!subscript.base)
        continue;
      bool isRow = subscript.base == rows.getInductionVar();
      addScaled(address.view.offset, asIndex(b, isRow ? wave.top : wave.step), stride,
                subscript.sign);
      addScaled(address.stride, one, stride, subscript.sign * (isRow ? 1 : -wave.trail));
    }
    return address;
  }

  /// Addresses the copy of an access as a constant from one pointer for each step. Left alone, LLVM
  /// keeps a pointer for every access of every row, and runs out of registers.
  void flatten(const ElementAccess &access, Operation *copy, Wave wave, Value lane) {
    ImplicitLocOpBuilder b(copy->getLoc(), copy);
    auto [view, position, stride] = addressOf(b, access, wave);
    position = addIndices(b, position, multiplyIndices(b, asIndex(b, lane), stride));
    // The view is only a pointer: the position may lie on either side of it.
    view.sizes = view.strides = {b.getIndexAttr(1)};
    SmallVector<Value> operands(copy->getOperands().take_front(access.isStore));
    operands.append({view.materialize(b), indexValue(b, position)});
    copy->setOperands(operands);
  }

  /// Fails if the nest does anything whose order could be seen, other than loads and stores.
  bool collectAccesses() {
    return !rows.getBody()
                ->walk([&](Operation *op) {
                  bool isInner = columns->isProperAncestor(op);
                  if (auto load = dyn_cast<memref::LoadOp>(op))
                    return add(op, load.getMemRef(), load.getIndices(), false);
                  if (auto store = dyn_cast<memref::StoreOp>(op); store && isInner)
                    return add(op, store.getMemRef(), store.getIndices(), true);
                  bool isHarmless = op == columns || isa<scf::IfOp>(op) ||
                                    (!op->getNumRegions() && isMemoryEffectFree(op));
                  return isHarmless ? WalkResult::advance() : WalkResult::interrupt();
                })
                .wasInterrupted();
  }

  WalkResult add(Operation *op, Value memref, ValueRange indices, bool isStore) {
    accesses.push_back({op, memref, llvm::map_to_vector(indices, Subscript::of), isStore});
    return WalkResult::advance();
  }

  /// Raises the lag until the trips on which two accesses meet keep their order.
  bool order(const ElementAccess &store, const ElementAccess &other) {
    auto type = cast<MemRefType>(store.memref.getType());
    if (store.memref != other.memref || !rows.isDefinedOutsideOfLoop(store.memref) ||
        !hasDistinctElements(type))
      return false;
    std::optional<int64_t> down, across;
    for (auto [written, used] : llvm::zip(store.subscripts, other.subscripts)) {
      if (written.base != used.base || written.sign != used.sign)
        continue;
      if (written.base == rows.getInductionVar())
        down = (written.offset - used.offset) * written.sign;
      else if (written.base == columns.getInductionVar())
        across = (written.offset - used.offset) * written.sign;
    }
    if (!down || !across || std::abs(*across) > largestOffset)
      return false;
    hasRecurrence |= *down == 0 && *across > 0 && !other.isStore;
    if (*down != 0)
      lag = std::max(lag, 1 + (*down > 0 ? -*across : *across));
    // Rows a multiple of 2 KB apart share cache sets, unless each is a line behind the last.
    int64_t rowBytes =
        type.isDynamicDim(type.getRank() - 1) ? 1 : type.getShape().back() * byteWidth(type);
    if (rowBytes % 2048 == 0)
      lag = std::max(lag, 64 / byteWidth(type));
    return true;
  }

  scf::ForOp rows, columns;
  const Roots &roots;
  SmallVector<ElementAccess> accesses;
  int64_t lag = 1;
  bool hasRecurrence = false;
};

struct SkewLoopsPass : rf::impl::SkewLoopsBase<SkewLoopsPass> {
  void runOnOperation() override {
    if (getOperation().isExternal())
      return;
    Roots roots(getOperation());
    SmallVector<std::pair<Nest, int64_t>> chosen;
    getOperation().walk([&](scf::ForOp columns) {
      auto rows = dyn_cast<scf::ForOp>(columns->getParentOp());
      if (!rows || holdsLanes(rows) || holdsLanes(columns) || !countsFromZero(rows) ||
          !countsFromZero(columns) || columns->getNextNode() != rows.getBody()->getTerminator() ||
          !rows.isDefinedOutsideOfLoop(columns.getUpperBound()) ||
          getConstantIntValue(columns.getUpperBound()).value_or(shortestRow) < shortestRow)
        return;
      Nest nest(rows, columns, roots);
      if (std::optional<int64_t> lag = nest.findLag())
        chosen.emplace_back(nest, *lag);
    });
    for (auto &[nest, lag] : chosen)
      nest.skew(lag);
  }
};

} // namespace

// A merge sort in which every element finds its own place: by counting within a short run, and
// then by a binary search of the run that its own is merged with.

#include "Codegen/GPU/Routines/Routines.h"

using namespace mlir;
using namespace mlir::rf;

namespace {

constexpr int64_t firstRun = 64;

class Sort {
public:
  Sort(ImplicitLocOpBuilder &b, Value input, bool isUnsigned)
      : b(b), input(input), sizes(sizesOf(b, input)), length(indexOf(b, sizes.back())),
        isUnsigned(isUnsigned || getElementTypeOrSelf(input).isInteger(1)) {}

  void run(Value output, bool wantsPositions) {
    if (std::optional<int64_t> known = getConstantIntValue(sizes.back());
        known && known <= firstRun)
      return sortRuns([&](ValueRange line, Int to, Value key, Int from) {
        storeAt(b, wantsPositions ? toWord(b, from) : key, output, along(line, to));
      });

    // Each pass reads one half of these and writes the other.
    SmallVector<OpFoldResult> doubled{b.getIndexAttr(2)};
    doubled.append(sizes);
    keys = allocateBuffer(b, getElementTypeOrSelf(input), doubled);
    if (wantsPositions)
      positions = allocateBuffer(b, b.getI64Type(), doubled);
    sortRuns([&](ValueRange line, Int to, Value key, Int from) {
      storeAt(b, key, keys, within(indexOf(b, 0), line, to));
      if (positions)
        storeAt(b, toWord(b, from), positions, within(indexOf(b, 0), line, to));
    });
    Values last = emitWhile(
        b, {indexOf(b, firstRun), indexOf(b, 0)},
        [&](ValueRange state) { return Int(b, state[0]) < length; },
        [&](ValueRange state) -> Values {
          Int run(b, state[0]), half(b, state[1]);
          merge(run, half);
          return {run * 2, half ^ 1};
        });
    emitLanes(b, sizes, [&](Values place) {
      Values source = within(last[1], ArrayRef(place).drop_back(), place.back());
      storeAt(b, loadAt(b, positions ? positions : keys, source), output, place);
    });
  }

private:
  static Values within(Value half, ValueRange line, Value at) {
    Values place{half};
    place.append(along(line, at));
    return place;
  }

  Int test(arith::CmpFPredicate predicate, Value x, Value y) {
    return {b, b.create<arith::CmpFOp>(predicate, x, y)};
  }

  /// NumPy's order. NaNs come last, and which parts of a complex number are NaN decides first.
  Int precedes(Value x, Value y) {
    using enum arith::CmpFPredicate;
    if (isa<IntegerType>(x.getType()))
      return {b, b.create<arith::CmpIOp>(
                     isUnsigned ? arith::CmpIPredicate::ult : arith::CmpIPredicate::slt, x, y)};
    Values xs = partsOf(b, x), ys = partsOf(b, y);
    Int result(b, b.getI1Type(), 0);
    auto decideBy = [&](Int less, Int greater) { result = less | (result & !greater); };
    for (auto [u, v] : llvm::reverse(llvm::zip(xs, ys)))
      decideBy(test(OLT, u, v), test(OGT, u, v));
    for (auto [u, v] : llvm::reverse(llvm::zip(xs, ys)))
      decideBy(test(ORD, u, u) & test(UNO, v, v), test(UNO, u, u) & test(ORD, v, v));
    return result;
  }

  /// Equal keys keep their order.
  Int goesBefore(Value other, Int otherIsEarlier, Value key) {
    return precedes(other, key) | (otherIsEarlier & !precedes(key, other));
  }

  void sortRuns(function_ref<void(ValueRange line, Int to, Value key, Int from)> put) {
    emitLanes(b, sizes, [&](Values line) {
      Value key = loadAt(b, input, line);
      Int from(b, line.pop_back_val()), begin = from - from % firstRun;
      Values to = emitFor(b, begin, (begin + firstRun).atMost(length), begin.like(1), begin.get(),
                          [&](Int at, ValueRange state) {
                            Int isBefore =
                                goesBefore(loadAt(b, input, along(line, at)), at < from, key);
                            return Values{isBefore.pick(Int(b, state[0]) + 1, state[0])};
                          });
      put(line, {b, to[0]}, key, from);
    });
  }

  void merge(Int run, Int half) {
    emitLanes(b, sizes, [&](Values line) {
      Int from(b, line.pop_back_val());
      Value key = loadAt(b, keys, within(half, line, from));
      // A run's length is a power of two.
      Int offset = from & (run - 1), own = from - offset, other = own ^ run;
      Int begin = other.atMost(length), end = (other + run).atMost(length);
      Values bounds = emitWhile(
          b, {begin, end}, [&](ValueRange range) { return Int(b, range[0]) < Int(b, range[1]); },
          [&](ValueRange range) -> Values {
            Int middle = (Int(b, range[0]) + Int(b, range[1])) / 2;
            Int isBefore =
                goesBefore(loadAt(b, keys, within(half, line, middle)), other < own, key);
            return {isBefore.pick(middle + 1, range[0]), isBefore.pick(range[1], middle)};
          });
      Values to = within(half ^ 1, line, own.atMost(other) + offset + (Int(b, bounds[0]) - begin));
      storeAt(b, key, keys, to);
      if (positions)
        storeAt(b, loadAt(b, positions, within(half, line, from)), positions, to);
    });
  }

  ImplicitLocOpBuilder &b;
  Value input, keys, positions;
  SmallVector<OpFoldResult> sizes;
  Int length;
  bool isUnsigned;
};

} // namespace

void rf::expandSort(ImplicitLocOpBuilder &b, Value input, bool isUnsigned, Value output,
                    bool wantsPositions) {
  Sort(b, input, isUnsigned).run(output, wantsPositions);
}

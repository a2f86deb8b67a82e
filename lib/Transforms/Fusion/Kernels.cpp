#include "Transforms/Fusion/Kernels.h"

#include <numeric>

using namespace mlir;
using namespace mlir::rf;

static void setAccesses(linalg::GenericOp op, ArrayRef<Access> accesses, size_t inputCount) {
  Builder b(op);
  op->setOperands(llvm::map_to_vector(accesses, [](Access access) { return access.memref; }));
  op.getProperties().operandSegmentSizes = {static_cast<int32_t>(inputCount),
                                            static_cast<int32_t>(accesses.size() - inputCount)};
  op.setIndexingMapsAttr(b.getAffineMapArrayAttr(
      llvm::map_to_vector(accesses, [](Access access) { return access.map; })));
}

SmallVector<Access> EditableKernel::inputs() {
  return llvm::to_vector(ArrayRef<Access>(accessesOf(op)).take_front(op.getInputs().size()));
}

SmallVector<Access> EditableKernel::outputs() {
  return llvm::to_vector(ArrayRef<Access>(accessesOf(op)).drop_front(op.getInputs().size()));
}

BitVector EditableKernel::reducedLoops() {
  BitVector reduced(extents.size());
  for (Access output : outputs())
    for (unsigned loop = 0; loop < extents.size(); ++loop)
      if (!output.map.isFunctionOfDim(loop))
        reduced.set(loop);
  return reduced;
}

Value EditableKernel::appendInput(Access access) {
  SmallVector<Access> accesses = accessesOf(op);
  unsigned count = op.getInputs().size();
  accesses.insert(accesses.begin() + count, access);
  setAccesses(op, accesses, count + 1);
  return body().insertArgument(count, getElementTypeOrSelf(access.memref), op.getLoc());
}

Value EditableKernel::appendOutput(Access access) {
  SmallVector<Access> accesses = accessesOf(op);
  accesses.push_back(access);
  setAccesses(op, accesses, op.getInputs().size());
  Value argument = body().addArgument(getElementTypeOrSelf(access.memref), op.getLoc());
  Operation *yield = body().getTerminator();
  yield->insertOperands(yield->getNumOperands(), argument);
  return argument;
}

void EditableKernel::eraseOperand(unsigned number) {
  SmallVector<Access> accesses = accessesOf(op);
  accesses.erase(accesses.begin() + number);
  size_t count = op.getInputs().size();
  setAccesses(op, accesses, count - (number < count));
  body().eraseArgument(number);
}

SmallVector<Value> rf::readBy(linalg::GenericOp kernel) {
  SmallVector<Value> memrefs = gatheredBy(kernel);
  llvm::append_range(memrefs, kernel.getInputs());
  return memrefs;
}

bool rf::spansAllLoops(Access access) {
  return llvm::all_of(llvm::seq(access.map.getNumDims()),
                      [&](unsigned loop) { return access.map.isFunctionOfDim(loop); });
}

SmallVector<OpOperand *> rf::readsOf(Value allocation, size_t limit) {
  SmallVector<OpOperand *> reads;
  SmallVector<Value> pending{allocation};
  while (!pending.empty()) {
    for (OpOperand &use : pending.pop_back_val().getUses()) {
      Operation *user = use.getOwner();
      auto kernel = dyn_cast<linalg::GenericOp>(user);
      if (viewedBy(user))
        pending.push_back(user->getResult(0));
      else if (!isa<memref::StoreOp>(user) && !(kernel && kernel.isDpsInit(&use)))
        reads.push_back(&use);
      if (reads.size() == limit)
        return reads;
    }
  }
  return reads;
}

bool rf::isNeverRead(Value memref) {
  Value base = underlying(memref);
  return base.getDefiningOp<memref::AllocOp>() && readsOf(base, 1).empty();
}

Kernels::Kernels(func::FuncOp function) : hazards(function) {
  SmallVector<linalg::GenericOp> ops;
  function.walk([&](linalg::GenericOp op) { ops.push_back(op); });
  for (linalg::GenericOp op : ops)
    if (op.hasPureBufferSemantics())
      add(op);
}

EditableKernel &Kernels::add(linalg::GenericOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  EditableKernel &kernel = all.emplace_back(EditableKernel{op, extentsOf(b, op)});
  return *(byOp[op] = &kernel);
}

void Kernels::erase(EditableKernel &kernel) {
  byOp.erase(kernel.op);
  std::exchange(kernel.op, nullptr).erase();
}

Strided Kernels::viewOf(Value memref) {
  auto [entry, isNew] = views.try_emplace(memref);
  if (isNew) {
    ImplicitLocOpBuilder b(memref.getLoc(), memref.getContext());
    b.setInsertionPointAfterValue(memref);
    entry->second = Strided::of(b, memref);
  }
  return entry->second;
}

/// Whether two static views of one base lie side by side, or interleave without meeting.
static bool areDisjoint(const Strided &a, const Strided &b) {
  // Small enough that no sum below can wrap.
  auto modest = [](OpFoldResult index) {
    std::optional<int64_t> value = getConstantIntValue(index);
    return value && llvm::isInt<28>(*value) ? value : std::nullopt;
  };
  std::optional<int64_t> first = modest(a.offset), second = modest(b.offset);
  if (a.base != b.base || !first || !second)
    return false;
  // The range and the step of an address in `a` less an address in `b`.
  int64_t least = *first - *second, greatest = least, step = 0;
  for (auto [view, sign] : {std::pair(&a, 1), std::pair(&b, -1)}) {
    for (auto [sizeIndex, strideIndex] : llvm::zip(view->sizes, view->strides)) {
      std::optional<int64_t> size = modest(sizeIndex), stride = modest(strideIndex);
      if (!size || !stride)
        return false;
      int64_t reach = sign * (*size - 1) * *stride;
      (reach < 0 ? least : greatest) += reach;
      step = *size == 1 ? step : std::gcd(step, *stride);
    }
  }
  return least > 0 || greatest < 0 || (step != 0 && least % step != 0);
}

bool Kernels::mayOverlap(Value a, Value b) {
  return hazards.mayAlias(a, b) && !areDisjoint(viewOf(a), viewOf(b));
}

/// The loops that move the access, each with the stride of a dimension that it indexes.
static SmallVector<std::pair<unsigned, OpFoldResult>> stepsOf(AffineMap map, const Strided &view) {
  SmallVector<std::pair<unsigned, OpFoldResult>> steps;
  for (auto [result, stride] : llvm::zip(map.getResults(), view.strides))
    if (auto loop = dyn_cast<AffineDimExpr>(result))
      steps.emplace_back(loop.getPosition(), stride);
  llvm::stable_sort(steps, llvm::less_first());
  return steps;
}

bool Kernels::sameElements(Access a, Access b) {
  if (underlying(a.memref) != underlying(b.memref))
    return false;
  Strided first = viewOf(a.memref), second = viewOf(b.memref);
  return first.base == second.base && first.offset == second.offset &&
         stepsOf(a.map, first) == stepsOf(b.map, second);
}

Overlap Kernels::overlap(Access a, Access b) {
  if (!mayOverlap(a.memref, b.memref))
    return Overlap::None;
  bool standsStill = llvm::any_of(stepsOf(a.map, viewOf(a.memref)),
                                  [](auto step) { return isConstantIntValue(step.second, 0); });
  return sameElements(a, b) && spansAllLoops(a) && !standsStill ? Overlap::ElementForElement
                                                                : Overlap::Other;
}

Value Kernels::read(EditableKernel &kernel, Access access) {
  for (auto [i, input] : llvm::enumerate(kernel.inputs()))
    if (sameElements(input, access))
      return kernel.body().getArgument(i);
  return kernel.appendInput(access);
}

SmallVector<Value> Kernels::cloneBody(EditableKernel &source, ValueRange arguments, AffineMap loops,
                                      EditableKernel &target) {
  IRMapping mapping;
  mapping.map(source.body().getArguments(), arguments);
  auto b = ImplicitLocOpBuilder::atBlockBegin(source.op.getLoc(), &target.body());
  for (Operation &op : source.body().without_terminator()) {
    auto index = dyn_cast<linalg::IndexOp>(op);
    if (!index)
      b.clone(op, mapping);
    else if (auto loop = dyn_cast<AffineDimExpr>(loops.getResult(index.getDim())))
      mapping.map(index.getResult(), b.create<linalg::IndexOp>(loop.getPosition()).getResult());
    else
      mapping.map(index.getResult(), b.create<arith::ConstantIndexOp>(0).getResult());
  }
  return llvm::map_to_vector(source.body().getTerminator()->getOperands(),
                             [&](Value value) { return mapping.lookupOrDefault(value); });
}

bool Kernels::isNeeded(EditableKernel &kernel, unsigned output) {
  Access access = kernel.outputs()[output];
  auto copied = dyn_cast<BlockArgument>(kernel.body().getTerminator()->getOperand(output));
  bool isUnchanged = copied && copied.getOwner() == &kernel.body() &&
                     sameElements(accessesOf(kernel.op)[copied.getArgNumber()], access);
  return !isUnchanged && !isNeverRead(access.memref);
}

void Kernels::simplify(EditableKernel &kernel) {
  Block &body = kernel.body();
  SmallVector<Access> inputs = kernel.inputs();
  for (auto [i, input] : llvm::enumerate(inputs))
    if (Value first = read(kernel, input); first != body.getArgument(i))
      body.getArgument(i).replaceAllUsesWith(first);

  BitVector unneeded(kernel.op.getOutputs().size());
  for (unsigned output = 0; output < unneeded.size(); ++output)
    unneeded[output] = !isNeeded(kernel, output);
  if (unneeded.all())
    return erase(kernel);
  body.getTerminator()->eraseOperands(unneeded);
  // A body is pure, even where it calls the C library.
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(body)))
    if (op.use_empty() && !isa<linalg::YieldOp>(op))
      op.erase();
  for (size_t i = body.getNumArguments(); i-- > 0;)
    if (body.getArgument(i).use_empty() && (i < inputs.size() || unneeded[i - inputs.size()]))
      kernel.eraseOperand(i);
}

void Kernels::finish() {
  for (EditableKernel &kernel : all) {
    if (!kernel.op)
      continue;
    // An update in place names its view once, so that later passes can tell at a glance.
    SmallVector<Access> accesses = accessesOf(kernel.op);
    size_t inputCount = kernel.op.getInputs().size();
    for (Access output : kernel.outputs())
      for (Access &input : MutableArrayRef(accesses).take_front(inputCount))
        if (sameElements(input, output))
          input = output;
    setAccesses(kernel.op, accesses, inputCount);

    ImplicitLocOpBuilder b(kernel.op.getLoc(), kernel.op);
    if (std::optional<Access> span = spanMissingLoops(b, kernel.extents, accesses))
      kernel.appendInput(*span);
    BitVector reduced = kernel.reducedLoops();
    SmallVector<Attribute> iterators;
    for (unsigned loop = 0; loop < reduced.size(); ++loop)
      iterators.push_back(b.getAttr<linalg::IteratorTypeAttr>(
          reduced[loop] ? utils::IteratorType::reduction : utils::IteratorType::parallel));
    kernel.op.setIteratorTypesAttr(b.getArrayAttr(iterators));
  }
}

#include "Support/CompiledCalls.h"
#include "Transforms/Fusion/Kernels.h"

using namespace mlir;
using namespace mlir::rf;

namespace {

/// How many ops a kernel looks past for a partner.
constexpr int searchWindow = 96;

/// Calls and loops run one element at a time, and would hold back whatever shared their kernel.
bool isStraightLine(EditableKernel &kernel) {
  return llvm::none_of(kernel.body(),
                       [](Operation &op) { return isa<func::CallOp>(op) || op.getNumRegions(); });
}

/// Moves one kernel down its block until it can join another.
class Merger {
public:
  Merger(Kernels &kernels, EditableKernel &moving)
      : kernels(kernels), moving(moving), reads(readBy(moving.op)), writes(writtenBy(moving.op)) {}

  void run() {
    if (!isStraightLine(moving))
      return;
    for (Operation *op = moving.op->getNextNode(); op; op = op->getNextNode()) {
      if (EditableKernel *partner = kernels.find(op); partner && canJoin(*partner))
        return join(*partner);
      if (!canPass(op))
        return;
    }
  }

private:
  bool anyOverlap(ValueRange first, ValueRange second) {
    for (Value a : first)
      for (Value b : second)
        if (isa<MemRefType>(b.getType()) && kernels.mayOverlap(a, b))
          return true;
    return false;
  }

  /// Whether the host could notice a late write, in a callback or after a failure.
  bool writesVisibly() {
    const Roots &roots = kernels.hazards.roots();
    return llvm::any_of(writes, [&](Value memref) {
      return llvm::any_of(roots.of(memref), [&](Value root) {
        return isa<BlockArgument>(root) || roots.isListed(root);
      });
    });
  }

  bool canPass(Operation *op) {
    if (++passed > searchWindow)
      return false;
    if (isTapeCall(op))
      return true;
    if (isa<scf::IfOp>(op))
      return llvm::all_of(op->getRegions(), [&](Region &region) {
        return llvm::all_of(region.getOps(), [&](Operation &inner) { return canPass(&inner); });
      });
    SmallVector<Value> touched(op->getOperands());
    if (auto kernel = dyn_cast<linalg::GenericOp>(op))
      touched.append(gatheredBy(kernel));
    else if (!isa<memref::LoadOp, memref::StoreOp, func::CallOp>(op))
      return op->getNumRegions() == 0 && (isa<memref::AllocOp>(op) || isMemoryEffectFree(op));
    bool reachesHost = serviceOf(op) || compiledCallee(op);
    if (kernels.hazards.roots().fetchesFromLists(op) && llvm::any_of(reads, [&](Value memref) {
          return kernels.hazards.roots().mayBeListed(memref);
        }))
      return false;
    return !(reachesHost && writesVisibly()) && !anyOverlap(writes, touched) &&
           !anyOverlap(reads, writtenBy(op));
  }

  bool meetElementForElement(ArrayRef<Access> outputs, ArrayRef<Access> others) {
    for (Access output : outputs)
      for (Access other : others)
        if (kernels.overlap(output, other) == Overlap::Other)
          return false;
    return true;
  }

  /// How many of the moving kernel's outputs must still be stored once it has joined.
  size_t survivingOutputs(EditableKernel &partner) {
    return llvm::count_if(writes, [&](Value memref) {
      Value base = underlying(memref);
      SmallVector<OpOperand *> uses = readsOf(base, 2);
      return !base.getDefiningOp<memref::AllocOp>() || uses.size() != 1 ||
             uses.front()->getOwner() != partner.op;
    });
  }

  bool canJoin(EditableKernel &partner) {
    if (partner.extents != moving.extents || !isStraightLine(partner) ||
        partner.bodySize() + moving.bodySize() > largestBody ||
        partner.op.getInputs().size() + moving.op.getInputs().size() > mostInputs ||
        partner.op.getOutputs().size() + survivingOutputs(partner) > mostOutputs)
      return false;
    BitVector reduced = moving.reducedLoops(), partnerReduced = partner.reducedLoops();
    if (reduced.any() && partnerReduced.any() && reduced != partnerReduced)
      return false;
    return !anyOverlap(writes, gatheredBy(partner.op)) &&
           !anyOverlap(writtenBy(partner.op), gatheredBy(moving.op)) &&
           meetElementForElement(moving.outputs(), accessesOf(partner.op)) &&
           meetElementForElement(partner.outputs(), moving.inputs());
  }

  void join(EditableKernel &partner) {
    // The partner's uses of what the moving kernel writes, found before any of its own are added.
    SmallVector<Access> outputs = moving.outputs();
    SmallVector<std::tuple<Operation *, unsigned, size_t>> forwarded;
    BitVector overwritten(outputs.size());
    for (auto [i, output] : llvm::enumerate(outputs)) {
      for (auto [number, access] : llvm::enumerate(accessesOf(partner.op))) {
        if (kernels.overlap(output, access) != Overlap::ElementForElement)
          continue;
        for (OpOperand &use : partner.body().getArgument(number).getUses())
          forwarded.emplace_back(use.getOwner(), use.getOperandNumber(), i);
        if (number >= partner.op.getInputs().size())
          overwritten.set(i);
      }
    }

    SmallVector<Value> arguments;
    for (Access input : moving.inputs())
      arguments.push_back(kernels.read(partner, input));
    SmallVector<std::pair<unsigned, size_t>> yielded;
    for (auto [i, output] : llvm::enumerate(outputs)) {
      if (overwritten[i]) {
        arguments.push_back(kernels.read(partner, output));
        continue;
      }
      yielded.emplace_back(partner.op.getOutputs().size(), i);
      arguments.push_back(partner.appendOutput(output));
    }
    AffineMap loops =
        AffineMap::getMultiDimIdentityMap(moving.extents.size(), moving.op.getContext());
    SmallVector<Value> results = kernels.cloneBody(moving, arguments, loops, partner);
    for (auto [user, number, i] : forwarded)
      user->setOperand(number, results[i]);
    for (auto [position, i] : yielded)
      partner.body().getTerminator()->setOperand(position, results[i]);
    kernels.erase(moving);
    // The first round drops the inputs that were forwarded, which may leave outputs unread.
    for (int round = 0; round < 2 && partner.op; ++round)
      kernels.simplify(partner);
  }

  Kernels &kernels;
  EditableKernel &moving;
  SmallVector<Value> reads, writes;
  int passed = 0;
};

} // namespace

void rf::mergeNeighbours(Kernels &kernels) {
  for (EditableKernel &kernel : kernels.all)
    if (kernel.op)
      Merger(kernels, kernel).run();
}

#include "Codegen/CPU/ToLLVM/Steps.h"

using namespace mlir;
using namespace mlir::rf;

namespace {

using Position = ArrayRef<int64_t>;

bool isAggregate(Type type) { return isa<LLVM::LLVMStructType, LLVM::LLVMArrayType>(type); }

class Fields {
public:
  /// The scalar at a position in an aggregate.
  Value get(Value aggregate, Position position, Type type) {
    while (auto insert = aggregate.getDefiningOp<LLVM::InsertValueOp>()) {
      Position written = insert.getPosition();
      if (position.take_front(written.size()) == written) {
        aggregate = insert.getValue();
        position = position.drop_front(written.size());
      } else {
        aggregate = insert.getContainer();
      }
    }
    if (position.empty())
      return aggregate;
    Key key{aggregate, DenseI64ArrayAttr::get(type.getContext(), position)};
    if (Value field = known.lookup(key))
      return field;
    Value field = create(key, type);
    return known[key] = field;
  }

  /// Makes branches pass the fields that have become arguments of their successors.
  void completeBranches() {
    // One block's arguments stay in order, since they are completed in the order of their creation.
    for (size_t next = 0; next < newArguments.size(); ++next) {
      Key key = newArguments[next];
      auto whole = cast<BlockArgument>(key.first);
      Type type = known.lookup(key).getType();
      for (BlockOperand &edge : whole.getOwner()->getUses()) {
        auto branch = cast<BranchOpInterface>(edge.getOwner());
        Value passed = branch.getSuccessorOperands(edge.getOperandNumber())[whole.getArgNumber()];
        Value field = get(passed, positionOf(key), type);
        branch.getSuccessorOperands(edge.getOperandNumber()).append(field);
      }
    }
  }

private:
  using Key = std::pair<Value, Attribute>;

  static Position positionOf(Key key) { return cast<DenseI64ArrayAttr>(key.second).asArrayRef(); }

  Value create(Key key, Type type) {
    Value aggregate = key.first;
    Position position = positionOf(key);
    auto argument = dyn_cast<BlockArgument>(aggregate);
    if (argument && !argument.getOwner()->isEntryBlock()) {
      newArguments.push_back(key);
      return argument.getOwner()->addArgument(type, argument.getLoc());
    }
    ImplicitLocOpBuilder b(aggregate.getLoc(), type.getContext());
    b.setInsertionPointAfterValue(aggregate);
    Operation *op = aggregate.getDefiningOp();
    if (isa_and_present<LLVM::ZeroOp, LLVM::UndefOp>(op))
      return b.create<LLVM::ZeroOp>(type);
    if (auto select = dyn_cast_if_present<LLVM::SelectOp>(op)) {
      Value onTrue = get(select.getTrueValue(), position, type);
      Value onFalse = get(select.getFalseValue(), position, type);
      return b.create<LLVM::SelectOp>(select.getCondition(), onTrue, onFalse);
    }
    return b.create<LLVM::ExtractValueOp>(aggregate, position);
  }

  DenseMap<Key, Value> known;
  SmallVector<Key> newArguments;
};

} // namespace

void rf::splitAggregates(LLVM::LLVMFuncOp function) {
  SmallVector<LLVM::ExtractValueOp> reads;
  function.walk([&](LLVM::ExtractValueOp op) {
    if (!isAggregate(op.getType()))
      reads.push_back(op);
  });
  Fields fields;
  llvm::MapVector<Value, Value> replacements;
  for (LLVM::ExtractValueOp read : reads)
    replacements[read] = fields.get(read.getContainer(), read.getPosition(), read.getType());
  fields.completeBranches();
  for (auto &[read, field] : replacements) {
    // One descriptor's field is often what was read from another.
    while (Value earlier = replacements.lookup(field))
      field = earlier;
    read.replaceAllUsesWith(field);
  }
  IRRewriter rewriter(function.getContext());
  (void)runRegionDCE(rewriter, function.getBody());
}

#include "Dialect/Verification.h"

using namespace mlir;
using namespace mlir::rf;

static LogicalResult verifySameKind(Operation *op, bool sameElement = true) {
  Type source = op->getOperand(0).getType(), result = op->getResult(0).getType();
  if (isa<RefType>(source) != isa<RefType>(result))
    return op->emitOpError("gives a ref exactly when it is given one");
  if (sameElement && getElementTypeOrSelf(source) != getElementTypeOrSelf(result))
    return op->emitOpError("cannot change the element type");
  return success();
}

static OpFoldResult ifSameStaticType(Value source, ShapedType result) {
  return source.getType() == result && result.hasStaticShape() ? source : OpFoldResult();
}

LogicalResult SliceOp::verify() {
  size_t rank = getSource().getType().getRank();
  std::pair<ArrayRef<int64_t>, ValueRange> lists[] = {{getStaticStarts(), getStarts()},
                                                      {getStaticSizes(), getSizes()},
                                                      {getStaticSteps(), getSteps()}};
  for (auto [fixed, dynamic] : lists)
    if (fixed.size() != rank ||
        static_cast<size_t>(llvm::count_if(fixed, ShapedType::isDynamic)) != dynamic.size())
      return emitOpError("needs a start, a size and a step for each dimension");
  if (!areDistinctDimensions(getDrop(), rank))
    return emitOpError("drops a dimension that it does not have");
  SmallVector<int64_t> shape;
  for (auto [dimension, size] : llvm::enumerate(getStaticSizes())) {
    if (!llvm::is_contained(getDrop(), static_cast<int64_t>(dimension)))
      shape.push_back(size);
    else if (size != 1)
      return emitOpError("can drop only dimensions of size 1");
  }
  if (ArrayRef(shape) != getType().getShape())
    return emitOpError("has sizes that differ from its result's shape");
  return verifySameKind(*this);
}

OpFoldResult SliceOp::fold(FoldAdaptor) {
  bool whole = llvm::all_of(getStaticStarts(), [](int64_t start) { return start == 0; }) &&
               llvm::all_of(getStaticSteps(), [](int64_t step) { return step == 1; });
  return whole ? ifSameStaticType(getSource(), getType()) : OpFoldResult();
}

RF_INFER_TYPES(TransposeOp) {
  auto source = dyn_cast<ShapedType>(adaptor.getSource().getType());
  ArrayRef<int64_t> order = adaptor.getPermutation();
  size_t rank = shapeOf(adaptor.getSource().getType()).size();
  if (!source || !source.hasRank() || order.size() != rank || !areDistinctDimensions(order, rank))
    return emitOptionalError(location, "needs a permutation of an array's dimensions");
  results.push_back(source.clone(applyPermutation(source.getShape(), order)));
  return success();
}

OpFoldResult TransposeOp::fold(FoldAdaptor) {
  if (isIdentityPermutation(getPermutation()))
    return getSource();
  auto inner = getSource().getDefiningOp<TransposeOp>();
  if (!inner)
    return {};
  setPermutation(applyPermutation(inner.getPermutation(), getPermutation()));
  getSourceMutable().assign(inner.getSource());
  return getResult();
}

LogicalResult BroadcastOp::verify() {
  ArrayRef<int64_t> from = shapeOf(getSource().getType()), to = getType().getShape();
  if (getDimensions().size() != from.size() || !areDistinctDimensions(getDimensions(), to.size()) ||
      !areDistinctDimensions(getStretch(), from.size()))
    return emitOpError("needs a distinct result dimension for each source dimension");
  for (auto [size, dimension] : llvm::zip(from, getDimensions()))
    if (size != 1 && failed(verifyCompatibleDims({size, to[dimension]})))
      return emitOpError() << "cannot stretch " << size << " to " << to[dimension];
  return failed(verifySameKind(*this)) ? failure() : verifyDynamicSizes(*this, getSizes());
}

OpFoldResult BroadcastOp::fold(FoldAdaptor) {
  return llvm::is_sorted(getDimensions()) ? ifSameStaticType(getSource(), getType())
                                          : OpFoldResult();
}

LogicalResult ReshapeOp::verify() {
  ShapedType from = getSource().getType(), to = getType();
  if (from.hasStaticShape() && to.hasStaticShape() && from.getNumElements() != to.getNumElements())
    return emitOpError("cannot change the number of elements");
  return failed(verifySameKind(*this)) ? failure() : verifyDynamicSizes(*this, getSizes());
}

OpFoldResult ReshapeOp::fold(FoldAdaptor) {
  if (auto inner = getSource().getDefiningOp<ReshapeOp>())
    if (OpFoldResult undone = ifSameStaticType(inner.getSource(), getType()))
      return undone;
  return ifSameStaticType(getSource(), getType());
}

RF_INFER_TYPES(DiagonalOp) {
  ArrayRef<int64_t> shape = shapeOf(adaptor.getSource().getType());
  if (shape.size() < 2 || shape.back() != shape[shape.size() - 2])
    return emitOptionalError(location, "needs two last dimensions of one size");
  results.push_back(cast<ShapedType>(adaptor.getSource().getType()).clone(shape.drop_back()));
  return success();
}

LogicalResult ReinterpretOp::verify() {
  ShapedType from = getSource().getType(), to = getType();
  if (from.getShape() != to.getShape())
    return emitOpError("cannot change the shape");
  if (getPart() >= static_cast<uint64_t>(byteWidth(from) / byteWidth(to)))
    return emitOpError("takes a part that lies outside the element");
  return verifySameKind(*this, /*sameElement=*/false);
}

LogicalResult DimOp::verify() {
  if (getDimension() >= static_cast<uint64_t>(getSource().getType().getRank()))
    return emitOpError("names a dimension that the array does not have");
  return success();
}

OpFoldResult DimOp::fold(FoldAdaptor) {
  int64_t size = getSource().getType().getDimSize(getDimension());
  return ShapedType::isDynamic(size) ? OpFoldResult() : IntegerAttr::get(getType(), size);
}

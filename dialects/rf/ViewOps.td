#ifndef RF_VIEW_OPS_TD
#define RF_VIEW_OPS_TD

include "rf/Base.td"

def RF_ViewTrait : NativeOpTrait<"View"> { let cppNamespace = "::mlir::rf"; }

// Given a ref, the result is a ref to the same storage. Given a tensor, it is a tensor.
class RF_ViewOp<string mnemonic, list<Trait> traits = []>
    : RF_Op<mnemonic, traits # [NoMemoryEffect, RF_ViewTrait]> {
  let results = (outs RF_Array:$result);
  let hasVerifier = 1;
}

def RF_SliceOp : RF_ViewOp<"slice", [AttrSizedOperandSegments]> {
  let summary = "Takes evenly spaced elements along each dimension";
  let description = [{
    The three lists are starts, sizes and steps. A step may be negative. Dimensions named by
    `drop` have size 1 and are left out of the result.
  }];
  let arguments = (ins RF_Array:$source, Variadic<I64>:$starts, Variadic<I64>:$sizes,
                       Variadic<I64>:$steps, DenseI64ArrayAttr:$staticStarts,
                       DenseI64ArrayAttr:$staticSizes, DenseI64ArrayAttr:$staticSteps,
                       DefaultValuedAttr<DenseI64ArrayAttr, "{}">:$drop);
  let assemblyFormat = [{
    $source `` custom<DynamicIndexList>($starts, $staticStarts)
    custom<DynamicIndexList>($sizes, $staticSizes) custom<DynamicIndexList>($steps, $staticSteps)
    (`drop` $drop^)? attr-dict `:` type($source) `to` type($result)
  }];
  let hasFolder = 1;
}

def RF_TransposeOp : RF_ViewOp<"transpose", [InferTypeOpAdaptor]> {
  let summary = "Reorders dimensions";
  let description = "Dimension `i` of the result is dimension `permutation[i]` of the source.";
  let arguments = (ins RF_Array:$source, DenseI64ArrayAttr:$permutation);
  let assemblyFormat = "$source $permutation attr-dict `:` type($source)";
  let hasVerifier = 0;
  let hasFolder = 1;
}

def RF_BroadcastOp : RF_ViewOp<"broadcast"> {
  let summary = "Repeats an array or a scalar along new or unit dimensions";
  let description = [{
    Dimension `i` of the source becomes dimension `dimensions[i]` of the result. It has the same
    size there, unless its size is a static 1, or it is listed in `stretch` and its size turns
    out to be 1 at run time. The operands in parentheses are the result's dynamic sizes.
  }];
  let arguments = (ins AnyTypeOf<[RF_Scalar, RF_Array]>:$source, Variadic<I64>:$sizes,
                       DenseI64ArrayAttr:$dimensions,
                       DefaultValuedAttr<DenseI64ArrayAttr, "{}">:$stretch);
  let assemblyFormat = [{
    $source $dimensions (`stretch` $stretch^)? (`(` $sizes^ `)`)? attr-dict
    `:` type($source) `to` type($result)
  }];
  let hasFolder = 1;
}

def RF_ReshapeOp : RF_ViewOp<"reshape"> {
  let summary = "Regroups the elements in row-major order";
  let description = [{
    A ref must have strides that allow this without a copy. If either shape is dynamic, that
    means its elements are evenly spaced.
  }];
  let arguments = (ins RF_Array:$source, Variadic<I64>:$sizes);
  let assemblyFormat = "$source (`(` $sizes^ `)`)? attr-dict `:` type($source) `to` type($result)";
  let hasFolder = 1;
}

def RF_DiagonalOp : RF_ViewOp<"diagonal", [InferTypeOpAdaptor]> {
  let summary = "Takes the diagonal of the last two dimensions, which are equal in size";
  let arguments = (ins RF_Array:$source);
  let assemblyFormat = "$source attr-dict `:` type($source)";
  let hasVerifier = 0;
}

def RF_ReinterpretOp : RF_ViewOp<"reinterpret"> {
  let summary = "Sees each element's bytes, or a part of them, as another type";
  let description = [{
    The new element type is no wider than the old one. `part` counts in new elements, so the
    imaginary half of a complex array is part 1.
  }];
  let arguments = (ins RF_Array:$source, I64Attr:$part);
  let assemblyFormat = "$source `part` $part attr-dict `:` type($source) `to` type($result)";
}

def RF_DimOp : RF_Op<"dim", [NoMemoryEffect]> {
  let summary = "Gives the size of one dimension";
  let arguments = (ins RF_Array:$source, I64Attr:$dimension);
  let results = (outs I64:$result);
  let assemblyFormat = "$source `,` $dimension attr-dict `:` type($source)";
  let hasVerifier = 1;
  let hasFolder = 1;
}

#endif // RF_VIEW_OPS_TD

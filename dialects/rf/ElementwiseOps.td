#ifndef RF_ELEMENTWISE_OPS_TD
#define RF_ELEMENTWISE_OPS_TD

include "rf/Base.td"

def RF_UnaryKind : RF_Enum<"UnaryKind", [
  "neg", "abs", "real", "imag", "floor", "ceil", "trunc", "rint", "sqrt", "cbrt",
  "exp", "exp2", "expm1", "log", "log2", "log10", "log1p",
  "sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh",
  "erf", "erfc", "lgamma", "tgamma"]>;

def RF_BinaryKind : RF_Enum<"BinaryKind", [
  "add", "sub", "mul", "div", "rem", "pow", "max", "min",
  "bit_and", "bit_or", "bit_xor", "shl", "shr",
  "atan2", "hypot", "copysign", "nextafter", "complex", "scale"]>;

def RF_Comparison : RF_Enum<"Comparison", ["eq", "ne", "lt", "le", "gt", "ge"]>;

// Tensor operands have one shape, and a scalar operand stands for every element. The result is
// defined for all inputs, so these ops never trap.
class RF_ElementwiseOp<string mnemonic, list<Trait> traits = []>
    : RF_Op<mnemonic, traits # [NoMemoryEffect]> {
  let results = (outs RF_Value:$result);
  let hasFolder = 1;
}

def RF_UnaryOp : RF_ElementwiseOp<"unary", [InferTypeOpAdaptor]> {
  let summary = "Applies a function of one number to each element";
  let description = [{
    `neg` and `abs` take integers or floats, `real` and `imag` take complex numbers, and the rest
    take floats and mean what they do in C.
  }];
  let arguments = (ins RF_UnaryKind:$kind, RF_Value:$input);
  let assemblyFormat = "$kind $input attr-dict `:` type($input)";
}

def RF_BinaryOp : RF_ElementwiseOp<"binary", [InferTypeOpAdaptor]> {
  let summary = "Applies a function of two numbers to each pair of elements";
  let description = [{
    Integer arithmetic wraps. Integer `div` and `rem` round toward zero, and give 0 for a divisor
    of 0. A shift by the width or more shifts every bit out. `max` and `min` propagate NaN.
    `complex` joins two floats; all other complex arithmetic is composed from real ops. `scale` is a
    product of floats that is 0 if either is, even if the other is infinite or NaN.
  }];
  let arguments = (ins RF_BinaryKind:$kind, RF_Value:$lhs, RF_Value:$rhs, UnitAttr:$isUnsigned);
  let assemblyFormat = [{
    $kind (`unsigned` $isUnsigned^)? $lhs `,` $rhs attr-dict `:` type($lhs) `,` type($rhs)
  }];
}

def RF_CompareOp : RF_ElementwiseOp<"compare", [InferTypeOpAdaptor]> {
  let summary = "Compares each pair of elements";
  let description = "Only `ne` holds for NaN.";
  let arguments = (ins RF_Comparison:$kind, RF_Value:$lhs, RF_Value:$rhs, UnitAttr:$isUnsigned);
  let assemblyFormat = [{
    $kind (`unsigned` $isUnsigned^)? $lhs `,` $rhs attr-dict `:` type($lhs) `,` type($rhs)
  }];
}

def RF_SelectOp : RF_ElementwiseOp<"select", [InferTypeOpAdaptor]> {
  let summary = "Chooses each element from one of two values";
  let arguments = (ins RF_Value:$condition, RF_Value:$onTrue, RF_Value:$onFalse);
  let assemblyFormat = "operands attr-dict `:` type(operands)";
}

def RF_CastOp : RF_ElementwiseOp<"cast"> {
  let summary = "Converts each element to another real type";
  let description = [{
    `unsigned` describes the integer side, or the source if both are integers. An `i1` is 0 or 1,
    and conversion to `i1` tests for nonzero. A float that no integer of the type can hold
    converts as it does in x86-64 C.
  }];
  let arguments = (ins RF_Value:$input, UnitAttr:$isUnsigned);
  let assemblyFormat = [{
    (`unsigned` $isUnsigned^)? $input attr-dict `:` type($input) `to` type($result)
  }];
  let hasVerifier = 1;
}

def RF_OverflowsOp : RF_Op<"overflows", [NoMemoryEffect]> {
  let summary = "Tells whether a signed 64-bit `add`, `sub` or `mul` would wrap";
  let arguments = (ins RF_BinaryKind:$kind, I64:$lhs, I64:$rhs);
  let results = (outs I1:$result);
  let assemblyFormat = "$kind $lhs `,` $rhs attr-dict";
  let hasVerifier = 1;
}

#endif // RF_ELEMENTWISE_OPS_TD

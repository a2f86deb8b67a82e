// RUN: refluent-opt %s --canonicalize | FileCheck %s

// CHECK-LABEL: func @parts_of_a_joined_complex_number(
// CHECK-NEXT:    return %arg0, %arg1
func.func @parts_of_a_joined_complex_number(%x: f64, %y: f64) -> (f64, f64) {
  %z = rf.binary complex %x, %y : f64, f64
  %real = rf.unary real %z : complex<f64>
  %imag = rf.unary imag %z : complex<f64>
  return %real, %imag : f64, f64
}

// CHECK-LABEL: func @scalar_does_not_replace_a_tensor(
// CHECK:         rf.unary imag
func.func @scalar_does_not_replace_a_tensor(%x: tensor<8xf64>, %y: f64) -> tensor<8xf64> {
  %z = rf.binary complex %x, %y : tensor<8xf64>, f64
  %imag = rf.unary imag %z : tensor<8xcomplex<f64>>
  return %imag : tensor<8xf64>
}

// CHECK-LABEL: func @double_negation(
// CHECK-NEXT:    return %arg0
func.func @double_negation(%x: f64) -> f64 {
  %y = rf.unary neg %x : f64
  %z = rf.unary neg %y : f64
  return %z : f64
}

// CHECK-LABEL: func @integer_constants_wrap(
// CHECK:         return %c-56_i8, %c0_i8, %c16_i8
func.func @integer_constants_wrap() -> (i8, i8, i8) {
  %x = arith.constant 100 : i8
  %sum = rf.binary add %x, %x : i8, i8
  %difference = rf.binary sub %x, %x : i8, i8
  %product = rf.binary mul %x, %x : i8, i8
  return %sum, %difference, %product : i8, i8, i8
}

// CHECK-LABEL: func @identities(
// CHECK-NEXT:    return %arg0, %arg0, %arg1
func.func @identities(%i: i64, %x: tensor<8xf64>) -> (i64, i64, tensor<8xf64>) {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %unit = arith.constant 1.0 : f64
  %sum = rf.binary add %i, %zero : i64, i64
  %quotient = rf.binary div %i, %one : i64, i64
  %product = rf.binary mul %x, %unit : tensor<8xf64>, f64
  return %sum, %quotient, %product : i64, i64, tensor<8xf64>
}

// CHECK-LABEL: func @adding_zero_changes_a_negative_zero(
// CHECK:         rf.binary add
func.func @adding_zero_changes_a_negative_zero(%x: f64) -> f64 {
  %zero = arith.constant 0.0 : f64
  %sum = rf.binary add %x, %zero : f64, f64
  return %sum : f64
}

// CHECK-LABEL: func @only_an_integer_surely_equals_itself(
// CHECK:         %[[SAME:.+]] = rf.compare eq %arg1, %arg1
// CHECK-NEXT:    return %true, %false, %[[SAME]]
func.func @only_an_integer_surely_equals_itself(%i: i64, %x: f64) -> (i1, i1, i1) {
  %equal = rf.compare eq %i, %i : i64, i64
  %less = rf.compare lt %i, %i : i64, i64
  %same = rf.compare eq %x, %x : f64, f64
  return %equal, %less, %same : i1, i1, i1
}

// CHECK-LABEL: func @select_without_a_choice(
// CHECK-NEXT:    return %arg1, %arg0
func.func @select_without_a_choice(%x: f64, %y: f64, %c: i1) -> (f64, f64) {
  %false = arith.constant false
  %known = rf.select %false, %x, %y : i1, f64, f64
  %alike = rf.select %c, %x, %x : i1, f64, f64
  return %known, %alike : f64, f64
}

// CHECK-LABEL: func @cast_to_the_same_type(
// CHECK-NEXT:    return %arg0
func.func @cast_to_the_same_type(%x: f64) -> f64 {
  %y = rf.cast %x : f64 to f64
  return %y : f64
}

// CHECK-LABEL: func @element_of_a_pack_or_a_repeated_scalar(
// CHECK-NEXT:    return %arg1, %arg0
func.func @element_of_a_pack_or_a_repeated_scalar(%x: f64, %y: f64, %i: i64) -> (f64, f64) {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %packed = rf.pack %x, %x, %y, %x : (f64, f64, f64, f64) to tensor<2x2xf64>
  %corner = rf.extract %packed[%one, %zero] : tensor<2x2xf64>
  %repeated = rf.broadcast %x [] : f64 to tensor<8xf64>
  %any = rf.extract %repeated[%i] : tensor<8xf64>
  return %corner, %any : f64, f64
}

// CHECK-LABEL: func @element_outside_a_pack_is_left_to_its_check(
// CHECK:         rf.extract
func.func @element_outside_a_pack_is_left_to_its_check(%x: f64) -> f64 {
  %one = arith.constant 1 : i64
  %packed = rf.pack %x : (f64) to tensor<1xf64>
  %item = rf.extract %packed[%one] : tensor<1xf64>
  return %item : f64
}

// CHECK-LABEL: func @views_that_change_nothing(
// CHECK-NEXT:    return %arg0
func.func @views_that_change_nothing(%x: tensor<2x2xf64>) -> tensor<2x2xf64> {
  %0 = rf.slice %x[0, 0] [2, 2] [1, 1] : tensor<2x2xf64> to tensor<2x2xf64>
  %1 = rf.transpose %0 [0, 1] : tensor<2x2xf64>
  %2 = rf.broadcast %1 [0, 1] : tensor<2x2xf64> to tensor<2x2xf64>
  %3 = rf.reshape %2 : tensor<2x2xf64> to tensor<4xf64>
  %4 = rf.reshape %3 : tensor<4xf64> to tensor<2x2xf64>
  %5 = rf.reshape %4 : tensor<2x2xf64> to tensor<2x2xf64>
  return %5 : tensor<2x2xf64>
}

// CHECK-LABEL: func @views_that_keep_only_the_type(
// CHECK-NEXT:    rf.slice
// CHECK-NEXT:    rf.broadcast
func.func @views_that_keep_only_the_type(%x: tensor<2x2xf64>) -> tensor<2x2xf64> {
  %reversed = rf.slice %x[1, 0] [2, 2] [-1, 1] : tensor<2x2xf64> to tensor<2x2xf64>
  %swapped = rf.broadcast %reversed [1, 0] : tensor<2x2xf64> to tensor<2x2xf64>
  return %swapped : tensor<2x2xf64>
}

// CHECK-LABEL: func @transposes_compose(
// CHECK-NEXT:    %[[T:.+]] = rf.transpose %arg0 [2, 1, 0]
// CHECK-NEXT:    return %[[T]]
func.func @transposes_compose(%x: tensor<2x3x4xf64>) -> tensor<4x3x2xf64> {
  %0 = rf.transpose %x [1, 2, 0] : tensor<2x3x4xf64>
  %1 = rf.transpose %0 [1, 0, 2] : tensor<3x4x2xf64>
  return %1 : tensor<4x3x2xf64>
}

// CHECK-LABEL: func @only_a_static_size_is_a_constant(
// CHECK:         %[[N:.+]] = rf.dim %arg0, 1
// CHECK-NEXT:    return %c8_i64, %[[N]]
func.func @only_a_static_size_is_a_constant(%a: !rf.ref<8x?xf64>) -> (i64, i64) {
  %rows = rf.dim %a, 0 : !rf.ref<8x?xf64>
  %columns = rf.dim %a, 1 : !rf.ref<8x?xf64>
  return %rows, %columns : i64, i64
}

// CHECK-LABEL: func @only_a_check_that_holds_is_erased(
// CHECK-NOT:     site 1
// CHECK:         rf.check %false site 2
func.func @only_a_check_that_holds_is_erased() {
  %true = arith.constant true
  %false = arith.constant false
  rf.check %true site 1
  rf.check %false site 2
  return
}

// CHECK-LABEL: func @scale_by_an_ordinary_constant_is_a_product(
// CHECK:         %[[DOUBLED:.+]] = rf.binary mul
// CHECK:         %[[KEPT:.+]] = rf.binary scale
// CHECK:         return %arg0, %[[DOUBLED]], %[[KEPT]]
func.func @scale_by_an_ordinary_constant_is_a_product(%x: tensor<8xf64>)
    -> (tensor<8xf64>, tensor<8xf64>, tensor<8xf64>) {
  %one = arith.constant 1.0 : f64
  %two = arith.constant 2.0 : f64
  %infinity = arith.constant 0x7FF0000000000000 : f64
  %twos = rf.broadcast %two [] : f64 to tensor<8xf64>
  %0 = rf.binary scale %one, %x : f64, tensor<8xf64>
  %1 = rf.binary scale %x, %twos : tensor<8xf64>, tensor<8xf64>
  %2 = rf.binary scale %x, %infinity : tensor<8xf64>, f64
  return %0, %1, %2 : tensor<8xf64>, tensor<8xf64>, tensor<8xf64>
}

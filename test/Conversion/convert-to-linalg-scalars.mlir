// RUN: refluent-opt %s --rf-convert-to-linalg --canonicalize | FileCheck %s

// Each case has constant operands, so the code that it lowers to folds to the answer.

// CHECK-LABEL: func @division_never_traps(
// CHECK:         return %c0_i8, %c-128_i8, %c0_i8
func.func @division_never_traps() -> (i8, i8, i8) {
  %least = arith.constant -128 : i8
  %zero = arith.constant 0 : i8
  %minus_one = arith.constant -1 : i8
  %0 = rf.binary div %least, %zero : i8, i8
  %1 = rf.binary div %least, %minus_one : i8, i8
  %2 = rf.binary rem %least, %minus_one : i8, i8
  return %0, %1, %2 : i8, i8, i8
}

// CHECK-LABEL: func @long_shift_moves_every_bit_out(
// CHECK:         return %c0_i8, %c-1_i8, %c0_i8
func.func @long_shift_moves_every_bit_out() -> (i8, i8, i8) {
  %x = arith.constant -3 : i8
  %count = arith.constant 8 : i8
  %0 = rf.binary shl %x, %count : i8, i8
  %1 = rf.binary shr %x, %count : i8, i8
  %2 = rf.binary shr unsigned %x, %count : i8, i8
  return %0, %1, %2 : i8, i8, i8
}

// CHECK-LABEL: func @integer_power_wraps(
// CHECK:         return %c-13_i8
func.func @integer_power_wraps() -> i8 {
  %x = arith.constant 3 : i8
  %y = arith.constant 5 : i8
  %0 = rf.binary pow %x, %y : i8, i8
  return %0 : i8
}

// CHECK-LABEL: func @float_out_of_range_converts_as_on_x86(
// CHECK:         return %c-2147483648_i32, %c0_i8, %c-4611686018427387904_i64
func.func @float_out_of_range_converts_as_on_x86() -> (i32, i8, i64) {
  %nan = arith.constant 0x7FF8000000000000 : f64
  %large = arith.constant 0x43E8000000000000 : f64
  %0 = rf.cast %nan : f64 to i32
  %1 = rf.cast %large : f64 to i8
  %2 = rf.cast unsigned %large : f64 to i64
  return %0, %1, %2 : i32, i8, i64
}

// CHECK-LABEL: func @float_remainder_has_the_sign_of_the_dividend(
// CHECK:         arith.constant 2.0
func.func @float_remainder_has_the_sign_of_the_dividend() -> f64 {
  %x = arith.constant 5.0 : f64
  %y = arith.constant 3.0 : f64
  %0 = rf.binary rem %x, %y : f64, f64
  return %0 : f64
}

// CHECK-LABEL: func @overflow_is_seen_in_both_directions(
// CHECK:         return %true, %false, %true, %true
func.func @overflow_is_seen_in_both_directions() -> (i1, i1, i1, i1) {
  %most = arith.constant 9223372036854775807 : i64
  %minus_two = arith.constant -2 : i64
  %0 = rf.overflows add %most, %most
  %1 = rf.overflows add %most, %minus_two
  %2 = rf.overflows sub %minus_two, %most
  %3 = rf.overflows mul %most, %minus_two
  return %0, %1, %2, %3 : i1, i1, i1, i1
}

// CHECK-LABEL: func @next_half_after_zero_is_subnormal(
// CHECK:         arith.constant -5.96{{.*}}e-08 : f16
func.func @next_half_after_zero_is_subnormal() -> f16 {
  %x = arith.constant 0.0 : f16
  %y = arith.constant -1.0 : f16
  %0 = rf.binary nextafter %x, %y : f16, f16
  return %0 : f16
}

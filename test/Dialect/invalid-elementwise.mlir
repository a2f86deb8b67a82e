// RUN: refluent-opt %s -split-input-file -verify-diagnostics

func.func @float_function_of_an_integer(%i: i64) {
  // expected-error @below {{exp does not take 'i64'}}
  %0 = rf.unary exp %i : i64
  return
}

// -----

func.func @real_part_of_a_float(%s: f64) {
  // expected-error @below {{real does not take 'f64'}}
  %0 = rf.unary real %s : f64
  return
}

// -----

func.func @operands_of_two_shapes(%x: tensor<8xf64>, %m: tensor<2x3xf64>) {
  // expected-error @below {{operands differ in shape}}
  %0 = rf.binary add %x, %m : tensor<8xf64>, tensor<2x3xf64>
  return
}

// -----

func.func @operands_of_two_types(%s: f64, %i: i64) {
  // expected-error @below {{operands need one scalar element type}}
  %0 = rf.binary add %s, %i : f64, i64
  return
}

// -----

func.func @shift_of_floats(%s: f64) {
  // expected-error @below {{shl does not take 'f64'}}
  %0 = rf.binary shl %s, %s : f64, f64
  return
}

// -----

func.func @float_only_function_of_integers(%i: i64) {
  // expected-error @below {{hypot does not take 'i64'}}
  %0 = rf.binary hypot %i, %i : i64, i64
  return
}

// -----

func.func @complex_of_halves(%h: f16) {
  // expected-error @below {{complex does not take 'f16'}}
  %0 = rf.binary complex %h, %h : f16, f16
  return
}

// -----

func.func @comparison_of_complex_numbers(%z: complex<f64>) {
  // expected-error @below {{cannot compare}}
  %0 = rf.compare eq %z, %z : complex<f64>, complex<f64>
  return
}

// -----

func.func @select_on_a_float(%s: f64) {
  // expected-error @below {{the condition must be i1}}
  %0 = rf.select %s, %s, %s : f64, f64, f64
  return
}

// -----

func.func @cast_to_complex(%s: f64) {
  // expected-error @below {{converts between real types only}}
  %0 = rf.cast %s : f64 to complex<f64>
  return
}

// -----

func.func @cast_to_another_shape(%s: f64) {
  // expected-error @below {{cannot change the shape}}
  %0 = rf.cast %s : f64 to tensor<f32>
  return
}

// -----

func.func @overflow_of_a_division(%i: i64) {
  // expected-error @below {{takes add, sub or mul}}
  %0 = rf.overflows div %i, %i
  return
}

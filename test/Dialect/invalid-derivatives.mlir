// RUN: refluent-opt %s -split-input-file -verify-diagnostics

func.func @scale_of_integers(%i: i64) {
  // expected-error @below {{scale does not take 'i64'}}
  %0 = rf.binary scale %i, %i : i64, i64
  return
}

// -----

func.func @gradient_unlike_its_zero(%d: i64, %s: f64) {
  // expected-error @below {{must have a result of each zero's type}}
  %0 = rf.grad %d(%s : f64) or(%s : f64) -> f32
  return
}

// -----

func.func @missing_cotangent(%s: f64) {
  %d = rf.linearize(%s : f64) by [0]
  // expected-error @below {{needs a cotangent for each output}}
  %0 = rf.grad %d() or(%s : f64) -> f64
  return
}

// -----

func.func @missing_zero(%s: f64) {
  %d = rf.linearize(%s : f64) by [0, 1]
  // expected-error @below {{needs a zero for each variable}}
  %0 = rf.grad %d(%s : f64) or(%s : f64) -> f64
  return
}

// -----

func.func @missing_tangent(%s: f64) {
  // expected-error @below {{needs a tangent for each variable}}
  %0 = rf.jvp(%s : f64) by [0] along() -> f64
  return
}

// -----

func.func @tangent_unlike_its_output(%s: f64) {
  // expected-error @below {{must have a result of each output's type}}
  %0 = rf.jvp(%s : f64) by [0] along(%s : f64) -> f32
  return
}

// -----

func.func @region_without_cotangents(%s: f64) {
  // expected-error @below {{needs a region with an argument of each output's type}}
  %0 = rf.custom_vjp(%s : f64) of() -> (f64) { rf.yield }
  return
}

// -----

func.func @yield_unlike_the_inputs(%s: f64) {
  // expected-error @below {{must pass ('f64')}}
  rf.custom_vjp() of(%s : f64) { rf.yield }
  return
}

// -----

func.func @jump_out_of_a_custom_derivative() {
  // expected-error @below {{is not inside a scope with its label}}
  rf.scope 1 { rf.custom_vjp() of() { rf.break 1 } rf.break 1 }
  return
}

// -----

func.func @tape_of_fixed_length() {
  // expected-error @below {{needs its first size alone to be dynamic}}
  %0 = rf.tape : !rf.ref<8xf64>
  return
}

// -----

func.func @tape_of_dynamic_rows() {
  // expected-error @below {{needs its first size alone to be dynamic}}
  %0 = rf.tape : !rf.ref<?x?xf64>
  return
}

// -----

func.func @slot_unlike_a_row(%tape: !rf.ref<?x8xf64>, %i: i64) {
  // expected-error @below {{must give '!rf.ref<8xf64>'}}
  %0 = rf.slot %tape[%i] : !rf.ref<?x8xf64> to !rf.ref<4xf64>
  return
}

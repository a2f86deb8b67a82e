// The passes of the core stage keep what `--rf-grad` and `--rf-vmap` look for.
// RUN: refluent-opt %s --rf-lower-exits --rf-prune-carried --rf-promote-refs --canonicalize --cse \
// RUN:   | FileCheck %s

// CHECK-LABEL: func @control_flow_in_a_custom_derivative(
// CHECK:         rf.custom_vjp
// CHECK:           %[[CHOSEN:.+]] = scf.if
// CHECK:           rf.yield %[[CHOSEN]]
func.func @control_flow_in_a_custom_derivative(%c: i1, %x: f64) -> f64 {
  %y = rf.custom_vjp(%x : f64) of(%x : f64) -> (f64) {
  ^bb0(%cotangent: f64):
    %r = rf.scope 1 -> (f64) {
      rf.if %c { rf.break 1(%cotangent : f64) } else { rf.yield }
      %e = rf.unary exp %cotangent : f64
      rf.break 1(%e : f64)
    }
    rf.yield %r : f64
  }
  return %y : f64
}

// CHECK-LABEL: func @custom_derivative_that_always_raises(
// CHECK:         rf.custom_vjp
// CHECK:           rf.check %false site 1
// CHECK:           rf.yield %{{.+}} : f64
func.func @custom_derivative_that_always_raises(%x: f64) -> f64 {
  %y = rf.custom_vjp(%x : f64) of(%x : f64) -> (f64) {
  ^bb0(%cotangent: f64):
    rf.raise site 1
  }
  return %y : f64
}

// CHECK-LABEL: func @lanes_stay_marked_when_a_carried_value_goes(
// CHECK-NOT:     iter_args
// CHECK:         } {rf.vmap}
func.func @lanes_stay_marked_when_a_carried_value_goes(%n: i64, %x: f64, %out: !rf.ref<8xf64>) {
  %0 = rf.for 1 count %n(%x : f64) -> (f64) {
  ^bb0(%i: i64, %same: f64):
    rf.store %same, %out[%i] : !rf.ref<8xf64>
    rf.continue 1(%same : f64)
  } {rf.vmap}
  return
}

// CHECK-LABEL: func @loop_that_can_be_left_is_not_marked(
// CHECK:         scf.while
// CHECK-NOT:     rf.vmap
func.func @loop_that_can_be_left_is_not_marked(%n: i64, %c: i1) {
  rf.scope 1 {
    rf.for 2 count %n {
    ^bb0(%i: i64):
      rf.if %c { rf.break 1 } else { rf.continue 2 }
      rf.continue 2
    } {rf.vmap}
    rf.break 1
  }
  return
}

// CHECK-LABEL: func @marks_are_promoted_like_views(
// CHECK-NEXT:    %[[WATCHED:.+]] = rf.watch %arg0 as 0 : tensor<8xf64>
// CHECK-NEXT:    %[[DETACHED:.+]] = rf.detach %[[WATCHED]] : tensor<8xf64>
// CHECK-NEXT:    return %[[DETACHED]]
func.func @marks_are_promoted_like_views(%x: tensor<8xf64>) -> tensor<8xf64> {
  %ref = rf.ref %x : tensor<8xf64> to !rf.ref<8xf64>
  %watched = rf.watch %ref as 0 : !rf.ref<8xf64>
  %detached = rf.detach %watched : !rf.ref<8xf64>
  %y = rf.read %detached : !rf.ref<8xf64>
  return %y : tensor<8xf64>
}

// CHECK-LABEL: func private @tape_that_is_only_read_stays_a_ref(
// CHECK-NEXT:    %[[SLOT:.+]] = rf.slot %arg0
// CHECK-NEXT:    rf.load %[[SLOT]]
func.func private @tape_that_is_only_read_stays_a_ref(%tape: !rf.ref<?xf64>, %i: i64) -> f64 {
  %slot = rf.slot %tape[%i] : !rf.ref<?xf64> to !rf.ref<f64>
  %x = rf.load %slot[] : !rf.ref<f64>
  return %x : f64
}

// CHECK-LABEL: func @address_pins_a_ref(
// CHECK-NEXT:    %[[REF:.+]] = rf.ref
// CHECK-NEXT:    rf.address %[[REF]]
func.func @address_pins_a_ref(%x: tensor<8xf64>) -> i64 {
  %ref = rf.ref %x : tensor<8xf64> to !rf.ref<8xf64>
  %address = rf.address %ref : !rf.ref<8xf64>
  return %address : i64
}

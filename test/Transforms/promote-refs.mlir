// RUN: refluent-opt %s --rf-promote-refs | FileCheck %s

// CHECK-LABEL: func @unwritten_refs_vanish(
// CHECK-SAME:    %[[X:[^:]+]]: tensor<8xf64>
// CHECK-NEXT:    return %[[X]]
func.func @unwritten_refs_vanish(%x: tensor<8xf64>) -> tensor<8xf64> {
  %a = rf.ref %x : tensor<8xf64> to !rf.ref<8xf64>
  %y = rf.read %a : !rf.ref<8xf64>
  %b = rf.ref %y : tensor<8xf64> to !rf.ref<8xf64>
  %z = rf.read %b : !rf.ref<8xf64>
  return %z : tensor<8xf64>
}

// CHECK-LABEL: func @views_and_loads_apply_to_the_tensor(
// CHECK-NEXT:    %[[T:.+]] = rf.transpose %{{.+}} [1, 0] : tensor<2x3xf64>
// CHECK-NEXT:    rf.extract %[[T]]
func.func @views_and_loads_apply_to_the_tensor(%x: tensor<2x3xf64>, %i: i64) -> f64 {
  %a = rf.ref %x : tensor<2x3xf64> to !rf.ref<2x3xf64>
  %t = rf.transpose %a [1, 0] : !rf.ref<2x3xf64>
  %item = rf.load %t[%i, %i] : !rf.ref<3x2xf64>
  return %item : f64
}

// CHECK-LABEL: func @ref_of_a_scalar_becomes_a_broadcast(
// CHECK-NEXT:    %[[T:.+]] = rf.broadcast %{{.+}} [] : f64 to tensor<f64>
// CHECK-NEXT:    return %[[T]]
func.func @ref_of_a_scalar_becomes_a_broadcast(%x: f64) -> tensor<f64> {
  %a = rf.ref %x : f64 to !rf.ref<f64>
  %y = rf.read %a : !rf.ref<f64>
  return %y : tensor<f64>
}

// CHECK-LABEL: func @write_through_a_view_keeps_the_ref(
// CHECK:         rf.write
// CHECK-NEXT:    rf.read
func.func @write_through_a_view_keeps_the_ref(%x: tensor<8xf64>, %v: f64) -> tensor<8xf64> {
  %a = rf.ref %x : tensor<8xf64> to !rf.ref<8xf64>
  %head = rf.slice %a[0] [2] [1] : !rf.ref<8xf64> to !rf.ref<2xf64>
  rf.write %v, %head : f64, !rf.ref<2xf64>
  %y = rf.read %a : !rf.ref<8xf64>
  return %y : tensor<8xf64>
}

// CHECK-LABEL: func @write_to_an_overlapping_argument_keeps_the_load(
// CHECK-NEXT:    rf.store
// CHECK-NEXT:    rf.load
func.func @write_to_an_overlapping_argument_keeps_the_load(
    %a: !rf.ref<8xf64> {rf.overlap = 0}, %b: !rf.ref<8xf64> {rf.overlap = 0}, %i: i64, %v: f64) -> f64 {
  rf.store %v, %a[%i] : !rf.ref<8xf64>
  %item = rf.load %b[%i] : !rf.ref<8xf64>
  return %item : f64
}

// CHECK-LABEL: func @write_through_a_list_keeps_the_load(
// CHECK:         rf.store
// CHECK-NEXT:    rf.load
func.func @write_through_a_list_keeps_the_load(%a: !rf.ref<8xf64>, %i: i64, %v: f64) -> f64 {
  %list = rf.list_new
  rf.list_set %list[%i] = (%a : !rf.ref<8xf64>)
  %same = rf.list_get %list[%i] : !rf.ref<8xf64>
  rf.store %v, %same[%i] : !rf.ref<8xf64>
  %item = rf.load %a[%i] : !rf.ref<8xf64>
  return %item : f64
}

// CHECK-LABEL: func @loop_carries_a_tensor_instead(
// CHECK-NEXT:    %[[X:.+]] = rf.read
// CHECK-NEXT:    %[[R:.+]] = scf.for {{.*}} iter_args(%[[OLD:.+]] = %[[X]]) -> (tensor<8xf64>)
// CHECK-NEXT:      %[[NEW:.+]] = rf.unary neg %[[OLD]]
// CHECK-NEXT:      scf.yield %[[NEW]]
// CHECK:         return %[[R]]
func.func @loop_carries_a_tensor_instead(%a: !rf.ref<8xf64>, %lo: i64, %hi: i64, %step: i64) -> tensor<8xf64> {
  %last = scf.for %i = %lo to %hi step %step iter_args(%old = %a) -> !rf.ref<8xf64> : i64 {
    %x = rf.read %old : !rf.ref<8xf64>
    %y = rf.unary neg %x : tensor<8xf64>
    %new = rf.ref %y : tensor<8xf64> to !rf.ref<8xf64>
    scf.yield %new : !rf.ref<8xf64>
  }
  %r = rf.read %last : !rf.ref<8xf64>
  return %r : tensor<8xf64>
}

// The caller can tell whether it got its own argument back.
// CHECK-LABEL: func @returned_choice_keeps_its_identity(
// CHECK-SAME:    %[[A:[^:]+]]: !rf.ref<8xf64>
// CHECK-NEXT:    %[[B:.+]] = rf.ref
// CHECK-NEXT:    %[[R:.+]] = arith.select %{{.+}}, %[[A]], %[[B]]
// CHECK-NEXT:    return %[[R]]
func.func @returned_choice_keeps_its_identity(%a: !rf.ref<8xf64>, %x: tensor<8xf64>, %c: i1) -> !rf.ref<8xf64> {
  %b = rf.ref %x : tensor<8xf64> to !rf.ref<8xf64>
  %r = arith.select %c, %a, %b : !rf.ref<8xf64>
  return %r : !rf.ref<8xf64>
}

// CHECK-LABEL: func @ref_that_may_be_undefined_is_not_read_to_be_carried(
// CHECK-COUNT-2: arith.select {{.*}} : !rf.ref<8xf64>
func.func @ref_that_may_be_undefined_is_not_read_to_be_carried(%a: !rf.ref<8xf64>, %c: i1, %d: i1) -> (!rf.ref<8xf64>, tensor<8xf64>) {
  %none = rf.undef : !rf.ref<8xf64>
  %maybe = arith.select %c, %a, %none : !rf.ref<8xf64>
  %either = arith.select %d, %a, %maybe : !rf.ref<8xf64>
  %x = rf.read %either : !rf.ref<8xf64>
  return %maybe, %x : !rf.ref<8xf64>, tensor<8xf64>
}

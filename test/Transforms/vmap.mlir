// RUN: refluent-opt %s --rf-vmap --canonicalize --cse --split-input-file | FileCheck %s

// CHECK-LABEL: func @rows_become_one_array_that_is_not_copied(
// CHECK-SAME:    %[[X:[^:]+]]: tensor<8x32xf64>
// CHECK-NEXT:    %[[Y:.+]] = rf.unary exp %[[X]] : tensor<8x32xf64>
// CHECK-NEXT:    %[[OUT:.+]] = rf.ref %[[Y]]
// CHECK-NEXT:    return %[[OUT]]
func.func @rows_become_one_array_that_is_not_copied(%x: tensor<8x32xf64>) -> !rf.ref<8x32xf64> {
  %0 = arith.constant 0 : i64
  %1 = arith.constant 1 : i64
  %8 = arith.constant 8 : i64
  %out = rf.alloc : !rf.ref<8x32xf64>
  scf.for %i = %0 to %8 step %1 : i64 {
    %row = rf.slice %x[%i, 0] [1, 32] [1, 1] drop [0] : tensor<8x32xf64> to tensor<32xf64>
    %y = rf.unary exp %row : tensor<32xf64>
    %place = rf.slice %out[%i, 0] [1, 32] [1, 1] drop [0] : !rf.ref<8x32xf64> to !rf.ref<32xf64>
    rf.write %y, %place : tensor<32xf64>, !rf.ref<32xf64>
  } {rf.vmap}
  return %out : !rf.ref<8x32xf64>
}

// -----

// CHECK-LABEL: func @what_lanes_share_is_computed_once(
// CHECK:         rf.unary sin %{{.+}} : f64
// CHECK:         rf.binary mul %{{.+}} : tensor<8xf64>, f64
func.func @what_lanes_share_is_computed_once(%x: !rf.ref<8xf64>, %a: f64) {
  %0 = arith.constant 0 : i64
  %1 = arith.constant 1 : i64
  %8 = arith.constant 8 : i64
  scf.for %i = %0 to %8 step %1 : i64 {
    %old = rf.load %x[%i] : !rf.ref<8xf64>
    %s = rf.unary sin %a : f64
    %new = rf.binary mul %old, %s : f64, f64
    rf.store %new, %x[%i] : !rf.ref<8xf64>
  } {rf.vmap}
  return
}

// -----

// CHECK-LABEL: func @a_shared_matrix_makes_one_product(
// CHECK:         rf.matmul %{{.+}} : tensor<16x32xf64>, tensor<32x32xf64>
// CHECK-NOT:     scf.for
func.func @a_shared_matrix_makes_one_product(%x: !rf.ref<8x2x32xf64>, %w: tensor<32x32xf64>) {
  %0 = arith.constant 0 : i64
  %1 = arith.constant 1 : i64
  %8 = arith.constant 8 : i64
  scf.for %i = %0 to %8 step %1 : i64 {
    %own = rf.slice %x[%i, 0, 0] [1, 2, 32] [1, 1, 1] drop [0]
        : !rf.ref<8x2x32xf64> to !rf.ref<2x32xf64>
    %a = rf.read %own : !rf.ref<2x32xf64>
    %y = rf.matmul %a, %w : tensor<2x32xf64>, tensor<32x32xf64>
    rf.write %y, %own : tensor<2x32xf64>, !rf.ref<2x32xf64>
  } {rf.vmap}
  return
}

// -----

// CHECK-LABEL: func @a_check_comes_before_the_gather_that_it_guards(
// CHECK:         %[[ALL:.+]] = rf.reduce bit_and
// CHECK:         scf.if %[[ALL]] {
// CHECK-NEXT:    } else {
// CHECK:           %[[LOWEST:.+]] = rf.reduce min
// CHECK:           %[[INDEX:.+]] = rf.extract %{{.+}}[%[[LOWEST]]]
// CHECK:           rf.check %{{.+}} site 1(%[[INDEX]] : i64)
// CHECK:         rf.gather
func.func @a_check_comes_before_the_gather_that_it_guards(
    %table: tensor<5xf64>, %places: tensor<8xi64>) -> !rf.ref<8xf64> {
  %0 = arith.constant 0 : i64
  %1 = arith.constant 1 : i64
  %5 = arith.constant 5 : i64
  %8 = arith.constant 8 : i64
  %out = rf.alloc : !rf.ref<8xf64>
  scf.for %i = %0 to %8 step %1 : i64 {
    %place = rf.extract %places[%i] : tensor<8xi64>
    %fits = rf.compare lt unsigned %place, %5 : i64, i64
    rf.check %fits site 1 (%place : i64)
    %item = rf.extract %table[%place] : tensor<5xf64>
    rf.store %item, %out[%i] : !rf.ref<8xf64>
  } {rf.vmap}
  return %out : !rf.ref<8xf64>
}

// -----

// CHECK-LABEL: func @with_no_lanes_nothing_is_checked(
// CHECK:         %[[ANY:.+]] = rf.compare gt
// CHECK-NEXT:    scf.if %[[ANY]] {
// CHECK-NEXT:      rf.check
func.func @with_no_lanes_nothing_is_checked(%n: i64, %holds: i1) {
  %0 = arith.constant 0 : i64
  %1 = arith.constant 1 : i64
  scf.for %i = %0 to %n step %1 : i64 {
    rf.check %holds site 1
  } {rf.vmap}
  return
}

// -----

// CHECK-LABEL: func @divergent_lanes_are_left_to_the_back_end(
// CHECK:         scf.for
// CHECK:           scf.while
// CHECK:         } {rf.lanes}
func.func @divergent_lanes_are_left_to_the_back_end(%x: !rf.ref<8xf64>, %limit: f64) {
  %0 = arith.constant 0 : i64
  %1 = arith.constant 1 : i64
  %8 = arith.constant 8 : i64
  scf.for %i = %0 to %8 step %1 : i64 {
    %first = rf.load %x[%i] : !rf.ref<8xf64>
    %last = scf.while (%a = %first) : (f64) -> f64 {
      %small = rf.compare lt %a, %limit : f64, f64
      scf.condition(%small) %a : f64
    } do {
    ^bb0(%a: f64):
      %next = rf.unary exp %a : f64
      scf.yield %next : f64
    }
    rf.store %last, %x[%i] : !rf.ref<8xf64>
  } {rf.vmap}
  return
}

// -----

// CHECK-LABEL: func @only_the_lanes_that_take_a_branch_run_its_product(
// CHECK:         rf.routine "nonzero"
// CHECK:         scf.if
// CHECK:           rf.gather
// CHECK:           rf.matmul %{{.+}} : tensor<?x32xf64>, tensor<32x32xf64>
// CHECK:           rf.scatter
func.func @only_the_lanes_that_take_a_branch_run_its_product(
    %x: !rf.ref<8x32xf64>, %w: tensor<32x32xf64>, %flags: tensor<8xi1>) {
  %0 = arith.constant 0 : i64
  %1 = arith.constant 1 : i64
  %8 = arith.constant 8 : i64
  scf.for %i = %0 to %8 step %1 : i64 {
    %own = rf.slice %x[%i, 0] [1, 32] [1, 1] : !rf.ref<8x32xf64> to !rf.ref<1x32xf64>
    %a = rf.read %own : !rf.ref<1x32xf64>
    %flag = rf.extract %flags[%i] : tensor<8xi1>
    %y = scf.if %flag -> tensor<1x32xf64> {
      %product = rf.matmul %a, %w : tensor<1x32xf64>, tensor<32x32xf64>
      scf.yield %product : tensor<1x32xf64>
    } else {
      scf.yield %a : tensor<1x32xf64>
    }
    rf.write %y, %own : tensor<1x32xf64>, !rf.ref<1x32xf64>
  } {rf.vmap}
  return
}

// -----

// CHECK-LABEL: func @lanes_that_write_one_place_stay_in_order(
// CHECK:         scf.for
// CHECK-NOT:     {rf.
// CHECK:         return
func.func @lanes_that_write_one_place_stay_in_order(%x: !rf.ref<8xi64>, %n: i64) {
  %0 = arith.constant 0 : i64
  %1 = arith.constant 1 : i64
  scf.for %i = %0 to %n step %1 : i64 {
    rf.store %i, %x[%0] : !rf.ref<8xi64>
  } {rf.vmap}
  return
}

// -----

// CHECK-LABEL: func @so_do_lanes_whose_arguments_may_overlap(
// CHECK:         scf.for
// CHECK-NOT:     {rf.
// CHECK:         return
func.func @so_do_lanes_whose_arguments_may_overlap(
    %x: !rf.ref<8xf64> {rf.overlap = 0}, %y: !rf.ref<8xf64> {rf.overlap = 0}, %n: i64) {
  %0 = arith.constant 0 : i64
  %1 = arith.constant 1 : i64
  scf.for %i = %0 to %n step %1 : i64 {
    %item = rf.load %x[%i] : !rf.ref<8xf64>
    rf.store %item, %y[%i] : !rf.ref<8xf64>
  } {rf.vmap}
  return
}

// -----

// CHECK-LABEL: func @so_do_lanes_that_call_the_host(
// CHECK:         scf.for
// CHECK-NOT:     {rf.
// CHECK:         return
func.func @so_do_lanes_that_call_the_host(%n: i64) {
  %0 = arith.constant 0 : i64
  %1 = arith.constant 1 : i64
  scf.for %i = %0 to %n step %1 : i64 {
    rf.host site 1 (%i : i64)
  } {rf.vmap}
  return
}

// -----

// CHECK-LABEL: func @a_batch_waits_for_the_derivative_inside_it(
// CHECK:         } {rf.vmap}
func.func @a_batch_waits_for_the_derivative_inside_it(%x: !rf.ref<8xf64>, %n: i64, %t: f64) {
  %0 = arith.constant 0 : i64
  %1 = arith.constant 1 : i64
  scf.for %i = %0 to %n step %1 : i64 {
    %a = rf.load %x[%i] : !rf.ref<8xf64>
    %watched = rf.watch %a as 1 : f64
    %slope = rf.jvp (%watched : f64) by [1] along (%t : f64) -> f64
    rf.store %slope, %x[%i] : !rf.ref<8xf64>
  } {rf.vmap}
  return
}

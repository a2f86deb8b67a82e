// RUN: refluent-opt %s --rf-convert-to-linalg --cse --rf-prune-carried --canonicalize --cse \
// RUN:   --rf-fuse-kernels | FileCheck %s --implicit-check-not=linalg.generic --implicit-check-not=memref.alloc

// Every kernel and every allocation that remains is named by a check.

!vector = tensor<64xf64>
!matrix = tensor<64x64xf64>

// CHECK-LABEL: func @shared_value_is_computed_once(
// CHECK:         memref.alloc
// CHECK:         linalg.generic
// CHECK:           math.exp
// CHECK-NOT:       math.exp
// CHECK:           linalg.yield
func.func @shared_value_is_computed_once(%x: !vector) -> !vector {
  %e = rf.unary exp %x : !vector
  %a = rf.unary sin %e : !vector
  %b = rf.binary mul %e, %x : !vector, !vector
  %c = rf.binary add %a, %b : !vector, !vector
  return %c : !vector
}

// CHECK-LABEL: func @broadcast_producer_is_not_recomputed(
// CHECK:         memref.alloc
// CHECK:         linalg.generic
// CHECK:           math.exp
// CHECK:         memref.alloc
// CHECK:         linalg.generic
func.func @broadcast_producer_is_not_recomputed(%x: !vector, %y: !matrix) -> !matrix {
  %e = rf.unary exp %x : !vector
  %rows = rf.broadcast %e [1] : !vector to !matrix
  %sum = rf.binary add %rows, %y : !matrix, !matrix
  return %sum : !matrix
}

// CHECK-LABEL: func @exponential_shares_a_loop_with_its_row_sum(
// CHECK-COUNT-2: memref.alloc
// CHECK:         linalg.generic
// CHECK:         linalg.generic {{.*}}["parallel", "reduction"]} ins(%arg0 : {{.*}}) outs(%{{.+}}, %{{.+}} :
// CHECK:           math.exp
// CHECK:         memref.alloc
// CHECK:         linalg.generic
// CHECK:           arith.divf
func.func @exponential_shares_a_loop_with_its_row_sum(%x: !matrix) -> !matrix {
  %e = rf.unary exp %x : !matrix
  %sums = rf.reduce add %e [1] : !matrix
  %column = rf.reshape %sums : !vector to tensor<64x1xf64>
  %totals = rf.broadcast %column [0, 1] : tensor<64x1xf64> to !matrix
  %p = rf.binary div %e, %totals : !matrix, !matrix
  return %p : !matrix
}

// CHECK-LABEL: func @cheap_value_is_recomputed_rather_than_stored(
// CHECK:         memref.alloc() : memref<f64>
// CHECK:         linalg.generic
// CHECK:           arith.subf
// CHECK:         memref.alloc
// CHECK:         linalg.generic
// CHECK:           arith.subf
func.func @cheap_value_is_recomputed_rather_than_stored(%x: !vector, %mean: f64) -> !vector {
  %centred = rf.binary sub %x, %mean : !vector, f64
  %squares = rf.binary mul %centred, %centred : !vector, !vector
  %sum = rf.reduce add %squares [0] : !vector
  %scaled = rf.binary div %centred, %sum : !vector, f64
  return %scaled : !vector
}

// CHECK-LABEL: func @updates_and_their_norm_are_one_loop(
// CHECK:         memref.alloc() : memref<f64>
// CHECK:         linalg.generic {{.*}} outs(%{{[^,]+}}, %arg1, %arg0 :
func.func @updates_and_their_norm_are_one_loop(%x: !rf.ref<64xf64>, %r: !rf.ref<64xf64>, %p: !vector, %a: f64) -> f64 {
  %step = rf.binary mul %a, %p : f64, !vector
  %x0 = rf.read %x : !rf.ref<64xf64>
  %x1 = rf.binary add %x0, %step : !vector, !vector
  rf.write %x1, %x : !vector, !rf.ref<64xf64>
  %r0 = rf.read %r : !rf.ref<64xf64>
  %r1 = rf.binary sub %r0, %step : !vector, !vector
  rf.write %r1, %r : !vector, !rf.ref<64xf64>
  %r2 = rf.read %r : !rf.ref<64xf64>
  %squares = rf.binary mul %r2, %r2 : !vector, !vector
  %sum = rf.reduce add %squares [0] : !vector
  return %sum : f64
}

// CHECK-LABEL: func @shifted_copy_keeps_its_temporary(
// CHECK:         memref.alloc
// CHECK-COUNT-2: linalg.generic
func.func @shifted_copy_keeps_its_temporary(%x: !rf.ref<65xf64>) {
  %head = rf.slice %x[0] [64] [1] : !rf.ref<65xf64> to !rf.ref<64xf64>
  %tail = rf.slice %x[1] [64] [1] : !rf.ref<65xf64> to !rf.ref<64xf64>
  %old = rf.read %head : !rf.ref<64xf64>
  rf.write %old, %tail : !vector, !rf.ref<64xf64>
  return
}

// CHECK-LABEL: func @interleaved_views_need_no_temporary(
// CHECK:         linalg.generic
func.func @interleaved_views_need_no_temporary(%x: !rf.ref<128xf64>) {
  %even = rf.slice %x[0] [64] [2] : !rf.ref<128xf64> to !rf.ref<64xf64>
  %odd = rf.slice %x[1] [64] [2] : !rf.ref<128xf64> to !rf.ref<64xf64>
  %old = rf.read %even : !rf.ref<64xf64>
  rf.write %old, %odd : !vector, !rf.ref<64xf64>
  return
}

// CHECK-LABEL: func @overlapping_arguments_keep_a_temporary(
// CHECK:         memref.alloc
// CHECK-COUNT-2: linalg.generic
func.func @overlapping_arguments_keep_a_temporary(%x: !rf.ref<64xf64> {rf.overlap = 0}, %y: !rf.ref<64xf64> {rf.overlap = 0}) {
  %old = rf.read %x : !rf.ref<64xf64>
  rf.write %old, %y : !vector, !rf.ref<64xf64>
  return
}

// CHECK-LABEL: func @copy_of_a_view_onto_itself_is_dropped(
// CHECK-NEXT:    return
func.func @copy_of_a_view_onto_itself_is_dropped(%x: !rf.ref<64xf64>) {
  %old = rf.read %x : !rf.ref<64xf64>
  rf.write %old, %x : !vector, !rf.ref<64xf64>
  return
}

// CHECK-LABEL: func @read_does_not_pass_a_store(
// CHECK:         memref.alloc
// CHECK:         linalg.generic
// CHECK:         memref.store
// CHECK:         memref.alloc
// CHECK:         linalg.generic
func.func @read_does_not_pass_a_store(%x: !rf.ref<64xf64>, %i: i64, %v: f64) -> !vector {
  %old = rf.read %x : !rf.ref<64xf64>
  %a = rf.unary neg %old : !vector
  rf.store %v, %x[%i] : !rf.ref<64xf64>
  %b = rf.unary exp %a : !vector
  return %b : !vector
}

// CHECK-LABEL: func @visible_write_does_not_pass_a_check(
// CHECK:         linalg.generic {{.*}} outs(%arg0 :
// CHECK:         call @rt.exit
// CHECK:         linalg.generic {{.*}} outs(%arg1 :
func.func @visible_write_does_not_pass_a_check(%x: !rf.ref<64xf64>, %y: !rf.ref<64xf64>, %v: f64, %holds: i1) {
  rf.write %v, %x : f64, !rf.ref<64xf64>
  rf.check %holds site 1
  rf.write %v, %y : f64, !rf.ref<64xf64>
  return
}

// CHECK-LABEL: func @rank_one_update_copies_only_its_vectors(
// CHECK:         memref.alloc({{.*}}) : memref<?xf64>
// CHECK:         memref.alloc({{.*}}) : memref<?xf64>
// CHECK:         linalg.generic {{.*}}["parallel"]}
// CHECK:         linalg.generic {{.*}}["parallel", "parallel"]}
// CHECK:           arith.mulf
// CHECK:           arith.subf
func.func @rank_one_update_copies_only_its_vectors(%a: !rf.ref<64x64xf64>, %k: i64, %next: i64, %n: i64) {
  %column = rf.slice %a[%next, %k] [%n, 1] [1, 1] drop [1] : !rf.ref<64x64xf64> to !rf.ref<?xf64>
  %row = rf.slice %a[%k, %next] [1, %n] [1, 1] drop [0] : !rf.ref<64x64xf64> to !rf.ref<?xf64>
  %rest = rf.slice %a[%next, %next] [%n, %n] [1, 1] : !rf.ref<64x64xf64> to !rf.ref<?x?xf64>
  %u = rf.read %column : !rf.ref<?xf64>
  %v = rf.read %row : !rf.ref<?xf64>
  %us = rf.broadcast %u [0] (%n, %n) : tensor<?xf64> to tensor<?x?xf64>
  %vs = rf.broadcast %v [1] (%n, %n) : tensor<?xf64> to tensor<?x?xf64>
  %outer = rf.binary mul %us, %vs : tensor<?x?xf64>, tensor<?x?xf64>
  %old = rf.read %rest : !rf.ref<?x?xf64>
  %new = rf.binary sub %old, %outer : tensor<?x?xf64>, tensor<?x?xf64>
  rf.write %new, %rest : tensor<?x?xf64>, !rf.ref<?x?xf64>
  return
}

// CHECK-LABEL: func @swap_loop_allocates_and_copies_nothing(
// CHECK:         scf.for
// CHECK:           linalg.generic
// CHECK:             arith.addf
func.func @swap_loop_allocates_and_copies_nothing(%x: !rf.ref<66xf64>, %y: !rf.ref<66xf64>, %n: i64) {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  scf.for %i = %zero to %n step %one iter_args(%u = %x, %new = %y) -> (!rf.ref<66xf64>, !rf.ref<66xf64>) : i64 {
    %old = rf.read %u : !rf.ref<66xf64>
    %left = rf.slice %old[0] [64] [1] : tensor<66xf64> to !vector
    %right = rf.slice %old[2] [64] [1] : tensor<66xf64> to !vector
    %sum = rf.binary add %left, %right : !vector, !vector
    %inner = rf.slice %new[1] [64] [1] : !rf.ref<66xf64> to !rf.ref<64xf64>
    rf.write %sum, %inner : !vector, !rf.ref<64xf64>
    scf.yield %new, %u : !rf.ref<66xf64>, !rf.ref<66xf64>
  }
  return
}

// CHECK-LABEL: func @buffers_that_may_become_one_keep_a_temporary(
// CHECK:         scf.for
// CHECK:           memref.alloc
// CHECK-COUNT-2:   linalg.generic
func.func @buffers_that_may_become_one_keep_a_temporary(%x: !rf.ref<64xf64>, %y: !rf.ref<64xf64>, %n: i64) {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  scf.for %i = %zero to %n step %one iter_args(%u = %x) -> !rf.ref<64xf64> : i64 {
    %reversed = rf.slice %u[63] [64] [-1] : !rf.ref<64xf64> to !rf.ref<64xf64>
    %old = rf.read %reversed : !rf.ref<64xf64>
    rf.write %old, %y : !vector, !rf.ref<64xf64>
    scf.yield %y : !rf.ref<64xf64>
  }
  return
}

// CHECK-LABEL: func @carried_value_is_not_this_trips_buffer(
// CHECK:         scf.for
// CHECK:           memref.alloc
// CHECK:           linalg.generic
// CHECK:             math.sin
// CHECK:             math.exp
func.func @carried_value_is_not_this_trips_buffer(%x: !vector, %n: i64) -> f64 {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %last = scf.for %i = %zero to %n step %one iter_args(%p = %x) -> !vector : i64 {
    %a = rf.unary sin %p : !vector
    %b = rf.unary exp %a : !vector
    scf.yield %b : !vector
  }
  %first = rf.extract %last[%zero] : !vector
  return %first : f64
}

// CHECK-LABEL: func @only_trivial_producers_enter_loops(
// CHECK:         memref.alloc
// CHECK:         linalg.generic
// CHECK:           math.exp
// CHECK:         scf.for
// CHECK:           linalg.generic
// CHECK:             linalg.index
func.func @only_trivial_producers_enter_loops(%x: !vector, %out: !rf.ref<64xf64>, %n: i64) {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %e = rf.unary exp %x : !vector
  %count = rf.iota : tensor<64xi64>
  scf.for %i = %zero to %n step %one : i64 {
    %before = rf.compare lt %count, %i : tensor<64xi64>, i64
    %masked = rf.select %before, %e, %x : tensor<64xi1>, !vector, !vector
    rf.write %masked, %out : !vector, !rf.ref<64xf64>
  }
  return
}

// CHECK-LABEL: func @one_kernel_fills_the_rows_of_two_tapes(
// CHECK-COUNT-2: call @rt.slot
// CHECK:         linalg.generic
// CHECK:           math.exp
// CHECK:           linalg.yield %{{.+}}, %{{.+}}, %{{.+}} : f64, f64, f64
func.func @one_kernel_fills_the_rows_of_two_tapes(%x: !rf.ref<64xf64>, %i: i64)
    -> (!rf.ref<?x64xf64>, !rf.ref<?x64xf64>) {
  %inputs = rf.tape : !rf.ref<?x64xf64>
  %outputs = rf.tape : !rf.ref<?x64xf64>
  %old = rf.read %x : !rf.ref<64xf64>
  %input = rf.slot %inputs[%i] : !rf.ref<?x64xf64> to !rf.ref<64xf64>
  rf.write %old, %input : !vector, !rf.ref<64xf64>
  %e = rf.unary exp %old : !vector
  %output = rf.slot %outputs[%i] : !rf.ref<?x64xf64> to !rf.ref<64xf64>
  rf.write %e, %output : !vector, !rf.ref<64xf64>
  %new = rf.binary add %old, %e : !vector, !vector
  rf.write %new, %x : !vector, !rf.ref<64xf64>
  return %inputs, %outputs : !rf.ref<?x64xf64>, !rf.ref<?x64xf64>
}

// CHECK-LABEL: func @saved_value_needs_no_temporary(
// CHECK:         linalg.generic {{.*}} outs(%[[SAVED:[^ ,]+]] :
// CHECK:         linalg.generic {{.*}} ins({{.*}}%[[SAVED]]
func.func @saved_value_needs_no_temporary(%u: !rf.ref<65xf64>, %saved: !rf.ref<64xf64>) {
  %left = rf.slice %u[0] [64] [1] : !rf.ref<65xf64> to !rf.ref<64xf64>
  %right = rf.slice %u[1] [64] [1] : !rf.ref<65xf64> to !rf.ref<64xf64>
  %a = rf.read %left : !rf.ref<64xf64>
  %b = rf.read %right : !rf.ref<64xf64>
  %slope = rf.binary sub %a, %b : !vector, !vector
  rf.write %slope, %saved : !vector, !rf.ref<64xf64>
  %new = rf.binary add %b, %slope : !vector, !vector
  rf.write %new, %right : !vector, !rf.ref<64xf64>
  return
}

// CHECK-LABEL: func @kernel_on_a_view_joins_one_on_a_whole_array(
// CHECK:         memref.alloc
// CHECK:         linalg.generic
func.func @kernel_on_a_view_joins_one_on_a_whole_array(
    %x: !vector, %y: tensor<65xf64>, %p: !rf.ref<64xf64>) -> !vector {
  %tail = rf.slice %y[1] [64] [1] : tensor<65xf64> to !vector
  %0 = rf.unary exp %x : !vector
  rf.write %0, %p : !vector, !rf.ref<64xf64>
  %1 = rf.unary exp %tail : !vector
  return %1 : !vector
}

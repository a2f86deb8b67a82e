// RUN: refluent-opt %s --rf-convert-to-linalg --cse --rf-prune-carried --canonicalize --cse \
// RUN:   | FileCheck %s --implicit-check-not='tensor<' --implicit-check-not='!rf.'

// CHECK-DAG: #[[$TRANSPOSED:.+]] = affine_map<(d0, d1) -> (d1, d0)>
// CHECK-DAG: #[[$ROW:.+]] = affine_map<(d0, d1) -> (d1)>

// CHECK-LABEL: func @transposes_and_broadcasts_become_maps(
// CHECK-SAME:    %[[X:[^:]+]]: memref<8x4xf64>, %[[Y:[^:]+]]: memref<8xf64>
// CHECK:         linalg.generic {indexing_maps = [#[[$TRANSPOSED]], #[[$ROW]], {{.*}} ins(%[[X]], %[[Y]] :
// CHECK-NOT:     linalg.generic
func.func @transposes_and_broadcasts_become_maps(%x: tensor<8x4xf64>, %y: tensor<8xf64>) -> tensor<4x8xf64> {
  %t = rf.transpose %x [1, 0] : tensor<8x4xf64>
  %b = rf.broadcast %y [1] : tensor<8xf64> to tensor<4x8xf64>
  %sum = rf.binary add %t, %b : tensor<4x8xf64>, tensor<4x8xf64>
  return %sum : tensor<4x8xf64>
}

// CHECK-LABEL: func @stretch_is_a_stride_chosen_at_run_time(
// CHECK:         %[[STRIDE:.+]] = arith.select
// CHECK:         memref.reinterpret_cast {{.*}} strides: [%[[STRIDE]]]
func.func @stretch_is_a_stride_chosen_at_run_time(%x: tensor<?xf64>, %n: i64) -> tensor<?xf64> {
  %b = rf.broadcast %x [0] stretch [0] (%n) : tensor<?xf64> to tensor<?xf64>
  return %b : tensor<?xf64>
}

// CHECK-LABEL: func @views_compose_into_one_cast(
// CHECK-SAME:    {rf.overlap = 0 : i64}
// CHECK:         memref.reinterpret_cast %arg0 to offset: [14], sizes: [2, 4], strides: [-8, -2]
func.func @views_compose_into_one_cast(%x: !rf.ref<8xf64> {rf.strides = array<i64: 2>, rf.overlap = 0}) -> !rf.ref<2x4xf64> {
  %reversed = rf.slice %x[7] [8] [-1] : !rf.ref<8xf64> to !rf.ref<8xf64>
  %rows = rf.reshape %reversed : !rf.ref<8xf64> to !rf.ref<2x4xf64>
  return %rows : !rf.ref<2x4xf64>
}

// CHECK-LABEL: func @uneven_tensor_is_copied_to_reshape(
// CHECK:         %[[COPY:.+]] = memref.alloc() : memref<4x8xf64>
// CHECK:         linalg.generic
// CHECK:         memref.reinterpret_cast %[[COPY]] to offset: [0], sizes: [32], strides: [1]
// CHECK-NEXT:    return
func.func @uneven_tensor_is_copied_to_reshape(%x: tensor<8x4xf64>) -> tensor<32xf64> {
  %t = rf.transpose %x [1, 0] : tensor<8x4xf64>
  %flat = rf.reshape %t : tensor<4x8xf64> to tensor<32xf64>
  return %flat : tensor<32xf64>
}

// CHECK-LABEL: func @imaginary_part_is_a_view(
// CHECK:         %[[BASE:.+]] = builtin.unrealized_conversion_cast {{.*}} to memref<f32>
// CHECK:         memref.reinterpret_cast %[[BASE]] to offset: [1], sizes: [8], strides: [2]
func.func @imaginary_part_is_a_view(%x: !rf.ref<8xcomplex<f32>>) -> !rf.ref<8xf32> {
  %imag = rf.reinterpret %x part 1 : !rf.ref<8xcomplex<f32>> to !rf.ref<8xf32>
  return %imag : !rf.ref<8xf32>
}

// CHECK-LABEL: func @read_that_ends_before_the_write_is_not_copied(
// CHECK:         linalg.generic {{.*}} ins(%arg0 :
// CHECK:           arith.negf
// CHECK:         linalg.generic {{.*}} outs(%arg0 :
// CHECK-NOT:     linalg.generic
func.func @read_that_ends_before_the_write_is_not_copied(%x: !rf.ref<32xf64>) {
  %old = rf.read %x : !rf.ref<32xf64>
  %new = rf.unary neg %old : tensor<32xf64>
  rf.write %new, %x : tensor<32xf64>, !rf.ref<32xf64>
  return
}

// CHECK-LABEL: func @read_is_copied_if_an_earlier_trip_writes(
// CHECK:         %[[COPY:.+]] = memref.alloc
// CHECK:         scf.for
// CHECK:           memref.load %[[COPY]]
func.func @read_is_copied_if_an_earlier_trip_writes(%x: !rf.ref<32xf64>, %n: i64) {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %old = rf.read %x : !rf.ref<32xf64>
  scf.for %i = %zero to %n step %one : i64 {
    %item = rf.extract %old[%i] : tensor<32xf64>
    rf.store %item, %x[%n] : !rf.ref<32xf64>
  }
  return
}

// CHECK-LABEL: func @only_one_ref_takes_a_buffer(
// CHECK:         %[[FIRST:.+]] = memref.alloc
// CHECK:         %[[SECOND:.+]] = memref.alloc
// CHECK:         return %[[FIRST]], %[[SECOND]]
func.func @only_one_ref_takes_a_buffer() -> (!rf.ref<32xi64>, !rf.ref<32xi64>) {
  %x = rf.iota : tensor<32xi64>
  %a = rf.ref %x : tensor<32xi64> to !rf.ref<32xi64>
  %b = rf.ref %x : tensor<32xi64> to !rf.ref<32xi64>
  return %a, %b : !rf.ref<32xi64>, !rf.ref<32xi64>
}

// CHECK-LABEL: func @ref_of_a_constant_is_a_copy(
// CHECK:         memref.get_global
// CHECK:         %[[COPY:.+]] = memref.alloc
// CHECK:         return %[[COPY]]
func.func @ref_of_a_constant_is_a_copy() -> !rf.ref<2xi64> {
  %x = arith.constant dense<[1, 2]> : tensor<2xi64>
  %ref = rf.ref %x : tensor<2xi64> to !rf.ref<2xi64>
  return %ref : !rf.ref<2xi64>
}

// CHECK-LABEL: func @swap_carries_only_two_pointers(
// CHECK:         scf.for {{.*}} iter_args(%[[A:[^ ]+]] = %{{[^ ]+}}, %[[B:[^ ]+]] = %{{[^ ]+}})
// CHECK-NEXT:      scf.yield %[[B]], %[[A]] : memref<f64>, memref<f64>
func.func @swap_carries_only_two_pointers(%x: !rf.ref<32xf64>, %y: !rf.ref<32xf64>, %n: i64) -> !rf.ref<32xf64> {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %last:2 = scf.for %i = %zero to %n step %one iter_args(%a = %x, %b = %y) -> (!rf.ref<32xf64>, !rf.ref<32xf64>) : i64 {
    scf.yield %b, %a : !rf.ref<32xf64>, !rf.ref<32xf64>
  }
  return %last#0 : !rf.ref<32xf64>
}

// CHECK-LABEL: func @small_tensor_is_carried_as_scalars(
// CHECK:         scf.while {{.*}} : (f64, f64) -> (f64, f64)
func.func @small_tensor_is_carried_as_scalars(%x: tensor<2xf64>, %again: i1) -> tensor<2xf64> {
  %last = scf.while (%a = %x) : (tensor<2xf64>) -> tensor<2xf64> {
    %next = rf.unary sin %a : tensor<2xf64>
    scf.condition(%again) %next : tensor<2xf64>
  } do {
  ^bb0(%a: tensor<2xf64>):
    scf.yield %a : tensor<2xf64>
  }
  return %last : tensor<2xf64>
}

// CHECK-LABEL: func @small_undefined_tensor_is_not_loaded(
// CHECK-NOT:     ub.poison
// CHECK:         return
func.func @small_undefined_tensor_is_not_loaded(%x: tensor<2xf64>, %c: i1) -> tensor<2xf64> {
  %none = rf.undef : tensor<2xf64>
  %chosen = arith.select %c, %x, %none : tensor<2xf64>
  return %chosen : tensor<2xf64>
}

// CHECK-LABEL: func @large_product_calls_the_library(
// CHECK:         call @routine.matmul(%arg0, %arg0,
func.func @large_product_calls_the_library(%x: tensor<64x64xf64>) -> tensor<64x64xf64> {
  %y = rf.matmul %x, %x : tensor<64x64xf64>, tensor<64x64xf64>
  return %y : tensor<64x64xf64>
}

// CHECK-LABEL: func @scaled_product_has_a_routine_of_its_own(
// CHECK:         call @routine.matmul_scaled(%arg0, %arg0,
func.func @scaled_product_has_a_routine_of_its_own(%x: tensor<64x64xf64>) -> tensor<64x64xf64> {
  %y = rf.matmul %x, %x {rf.scaled} : tensor<64x64xf64>, tensor<64x64xf64>
  return %y : tensor<64x64xf64>
}

// CHECK-LABEL: func @product_with_a_vector_is_a_kernel(
// CHECK:         iterator_types = ["parallel", "reduction"]} ins(%arg0, %arg1 :
func.func @product_with_a_vector_is_a_kernel(%x: tensor<64x64xf64>, %v: tensor<64xf64>) -> tensor<64x1xf64> {
  %column = rf.reshape %v : tensor<64xf64> to tensor<64x1xf64>
  %y = rf.matmul %x, %column : tensor<64x64xf64>, tensor<64x1xf64>
  return %y : tensor<64x1xf64>
}

// CHECK-LABEL: func @vector_times_part_of_a_tall_matrix_calls_the_library(
// CHECK:         call @routine.matmul
func.func @vector_times_part_of_a_tall_matrix_calls_the_library(%v: tensor<1x700xf64>, %x: tensor<700x?xf64>) -> tensor<1x?xf64> {
  %y = rf.matmul %v, %x : tensor<1x700xf64>, tensor<700x?xf64>
  return %y : tensor<1x?xf64>
}

// CHECK-LABEL: func @halves_are_summed_as_singles(
// CHECK:         arith.addf %out, %{{.+}} : f32
// CHECK:         memref.load
// CHECK:         arith.truncf
func.func @halves_are_summed_as_singles(%x: tensor<64xf16>) -> f16 {
  %sum = rf.reduce add %x [0] : tensor<64xf16>
  return %sum : f16
}

// CHECK-LABEL: func @scan_starts_from_the_first_element(
// CHECK:         %[[FIRST:.+]] = memref.load %arg0
// CHECK:         scf.for {{.*}} iter_args(%{{.+}} = %[[FIRST]])
func.func @scan_starts_from_the_first_element(%x: tensor<64xf64>) -> tensor<64xf64> {
  %sums = rf.scan add %x along 0 : tensor<64xf64>
  return %sums : tensor<64xf64>
}

// CHECK-LABEL: func @gather_loads_within_its_kernel(
// CHECK:         linalg.generic {{.*}} ins(%arg1 :
// CHECK:           linalg.index 1
// CHECK:           memref.load %arg0
func.func @gather_loads_within_its_kernel(%x: tensor<9x4xf64>, %i: tensor<5xi64>) -> tensor<5x4xf64> {
  %rows = rf.gather %x[%i] : tensor<9x4xf64>, tensor<5xi64>
  return %rows : tensor<5x4xf64>
}

// CHECK-LABEL: func @scatter_combines_in_order(
// CHECK:         scf.for
// CHECK:           %[[SUM:.+]] = arith.addf
// CHECK-NEXT:      memref.store %[[SUM]], %arg0
func.func @scatter_combines_in_order(%x: !rf.ref<9xf64>, %i: tensor<5xi64>, %v: tensor<5xf64>) {
  rf.scatter by add %v, %x[%i] : tensor<5xf64>, !rf.ref<9xf64>, tensor<5xi64>
  return
}

// CHECK-LABEL: func @failed_check_exits_with_its_payload(
// CHECK:         scf.if
// CHECK-NEXT:      call @rt.exit(%c3_i64, %arg1)
func.func @failed_check_exits_with_its_payload(%holds: i1, %x: f64) {
  rf.check %holds site 3 (%x : f64)
  return
}

// CHECK-LABEL: func @ops_after_a_certain_failure_are_dropped(
// CHECK:         call @rt.exit
// CHECK-NEXT:    return
func.func @ops_after_a_certain_failure_are_dropped(%x: !rf.ref<4xf64>, %y: f64) {
  %never = arith.constant false
  rf.check %never site 1
  rf.write %y, %x : f64, !rf.ref<4xf64>
  return
}

// CHECK-LABEL: func @list_is_a_handle(
// CHECK:         %[[LIST:.+]] = call @rt.list_new() : () -> i64
// CHECK:         call @rt.list_set(%[[LIST]], %arg1, %arg0)
// CHECK:         call @rt.list_get(%[[LIST]], %arg1) {{.*}} -> memref<4xf64, strided<[?], offset: ?>>
func.func @list_is_a_handle(%x: !rf.ref<4xf64>, %i: i64) -> !rf.ref<4xf64> {
  %list = rf.list_new
  rf.list_set %list[%i] = (%x : !rf.ref<4xf64>)
  %item = rf.list_get %list[%i] : !rf.ref<4xf64>
  return %item : !rf.ref<4xf64>
}

// CHECK-LABEL: func @product_is_added_in_place(
// CHECK-NEXT:    call @routine.matmul_add(%arg0, %arg0, %arg1)
// CHECK-NEXT:    return
func.func @product_is_added_in_place(%a: tensor<32x32xf64>, %c: !rf.ref<32x32xf64>) {
  %product = rf.matmul %a, %a : tensor<32x32xf64>, tensor<32x32xf64>
  %old = rf.read %c : !rf.ref<32x32xf64>
  %sum = rf.binary add %old, %product : tensor<32x32xf64>, tensor<32x32xf64>
  rf.write %sum, %c : tensor<32x32xf64>, !rf.ref<32x32xf64>
  return
}

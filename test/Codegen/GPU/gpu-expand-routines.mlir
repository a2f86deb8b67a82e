// RUN: refluent-opt %s --rf-convert-to-linalg=largest-sequential=256 --rf-gpu-expand-routines \
// RUN:   | FileCheck %s

// CHECK-LABEL: func @short_scan_stays_a_loop(
// CHECK-NOT:     rf.lanes
func.func @short_scan_stays_a_loop(%x: tensor<200xf32>) -> tensor<200xf32> {
  %y = rf.scan add %x along 0 : tensor<200xf32>
  return %y : tensor<200xf32>
}

// CHECK-LABEL: func @long_scan_goes_by_chunks(
// CHECK:         memref.alloc() : memref<128xf32>
// CHECK-COUNT-3: {rf.lanes, rf.team = 1 : i64}
// CHECK-NOT:     rf.lanes
func.func @long_scan_goes_by_chunks(%x: tensor<4096xf32>) -> tensor<4096xf32> {
  %y = rf.scan add %x along 0 : tensor<4096xf32>
  return %y : tensor<4096xf32>
}

// CHECK-LABEL: func @halves_are_summed_in_order(
// CHECK:         rf.lanes
// CHECK-NOT:     rf.lanes
func.func @halves_are_summed_in_order(%x: tensor<4096xf16>) -> tensor<4096xf16> {
  %y = rf.scan add %x along 0 : tensor<4096xf16>
  return %y : tensor<4096xf16>
}

// CHECK-LABEL: func @scattered_sum_is_atomic(
// CHECK:         memref.atomic_rmw addf
func.func @scattered_sum_is_atomic(%x: tensor<999xf32>, %to: !rf.ref<9xf32>, %at: tensor<999xi64>) {
  rf.scatter by add %x, %to[%at] : tensor<999xf32>, !rf.ref<9xf32>, tensor<999xi64>
  return
}

// CHECK-LABEL: func @assignment_elects_the_last_writer(
// CHECK:         %[[WINNERS:.+]] = memref.alloc() : memref<9xi64>
// CHECK:         memref.atomic_rmw maxs %{{.+}}, %[[WINNERS]]
// CHECK:         memref.load %[[WINNERS]]
// CHECK:         scf.if
func.func @assignment_elects_the_last_writer(%x: tensor<999xf32>, %to: !rf.ref<9xf32>,
                                             %at: tensor<999xi64>) {
  rf.scatter %x, %to[%at] : tensor<999xf32>, !rf.ref<9xf32>, tensor<999xi64>
  return
}

// CHECK-LABEL: func @small_product_is_a_kernel(
// CHECK-NOT:     call
// CHECK:         "parallel", "parallel", "reduction"
func.func @small_product_is_a_kernel(%a: tensor<20x20xf32>) -> tensor<20x20xf32> {
  %c = rf.matmul %a, %a : tensor<20x20xf32>, tensor<20x20xf32>
  return %c : tensor<20x20xf32>
}

// CHECK-LABEL: func @large_product_is_left_for_cublas(
// CHECK:         call @routine.matmul
func.func @large_product_is_left_for_cublas(%a: tensor<99x99xf32>) -> tensor<99x99xf32> {
  %c = rf.matmul %a, %a : tensor<99x99xf32>, tensor<99x99xf32>
  return %c : tensor<99x99xf32>
}

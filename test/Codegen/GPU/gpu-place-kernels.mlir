// RUN: refluent-opt %s --rf-convert-to-linalg --rf-fuse-kernels --rf-plan-buffers=on-device \
// RUN:   --rf-gpu-place-kernels | FileCheck %s

// CHECK-LABEL: func @element_loop_is_one_thread(
// CHECK:         scf.execute_region {
// CHECK-NEXT:      scf.for
// CHECK:         } {rf.team = 1 : i64}
// CHECK-NEXT:    return
func.func @element_loop_is_one_thread(%x: !rf.ref<99xf64>, %n: i64) {
  scf.for %i = %n to %n step %n : i64 {
    %old = rf.load %x[%i] : !rf.ref<99xf64>
    rf.store %old, %x[%n] : !rf.ref<99xf64>
  }
  return
}

// CHECK-LABEL: func @small_kernels_share_a_block(
// CHECK:         scf.execute_region {
// CHECK-NOT:     scf.execute_region
// CHECK:           arith.addf
// CHECK-NOT:     scf.execute_region
// CHECK:           arith.divf
// CHECK:         } {rf.team = 64 : i64}
// CHECK-NOT:     scf.execute_region
func.func @small_kernels_share_a_block(%x: tensor<99xf32>) -> tensor<99xf32> {
  %sum = rf.reduce add %x [0] : tensor<99xf32>
  %y = rf.binary div %x, %sum : tensor<99xf32>, f32
  return %y : tensor<99xf32>
}

// The partial sums go first, so that the sum's start and end are one kernel.
// CHECK-LABEL: func @sum_reaches_its_reader_without_the_host(
// CHECK:           rf.splits = 244
// CHECK:         } {rf.grid, rf.team = 256 : i64}
// CHECK:           memref.store
// CHECK:           rf.splits = 1
// CHECK:         } {rf.team = 128 : i64}
// CHECK-NOT:     device.read
// CHECK:         scf.execute_region {
// CHECK-NEXT:      memref.load
// CHECK-NEXT:      math.sqrt
// CHECK-NEXT:      linalg.generic
func.func @sum_reaches_its_reader_without_the_host(%x: tensor<1000000xf32>) -> tensor<1000000xf32> {
  %sum = rf.reduce add %x [0] : tensor<1000000xf32>
  %root = rf.unary sqrt %sum : f32
  %y = rf.binary div %x, %root : tensor<1000000xf32>, f32
  return %y : tensor<1000000xf32>
}

// CHECK-LABEL: func @results_come_back_together(
// CHECK:         %[[BOTH:.+]]:2 = call @device.read
// CHECK-NOT:     device.read
// CHECK:         return %[[BOTH]]#0, %[[BOTH]]#1
func.func @results_come_back_together(%x: !rf.ref<9xf64>, %i: i64, %j: i64) -> (f64, f64) {
  %a = rf.load %x[%i] : !rf.ref<9xf64>
  %b = rf.load %x[%j] : !rf.ref<9xf64>
  return %a, %b : f64, f64
}

// CHECK-LABEL: func @overwritten_element_is_saved_first(
// CHECK:         scf.execute_region {
// CHECK-NEXT:      %[[OLD:.+]] = memref.load
// CHECK-NEXT:      memref.store
// CHECK:           memref.store %[[OLD]]
// CHECK:         call @device.read
func.func @overwritten_element_is_saved_first(%x: !rf.ref<9xf64>, %i: i64, %new: f64) -> f64 {
  %old = rf.load %x[%i] : !rf.ref<9xf64>
  rf.store %new, %x[%i] : !rf.ref<9xf64>
  return %old : f64
}

// CHECK-LABEL: func @loop_over_a_kernels_result_joins_the_kernel(
// CHECK:         scf.execute_region {
// CHECK:           scf.for
// CHECK:         } {rf.team = 1 : i64}
// CHECK:         call @device.read
func.func @loop_over_a_kernels_result_joins_the_kernel(%x: !rf.ref<9xf64>, %n: i64, %y: f64) -> f64 {
  %old = rf.load %x[%n] : !rf.ref<9xf64>
  rf.store %y, %x[%n] : !rf.ref<9xf64>
  %sum = scf.for %i = %n to %n step %n iter_args(%total = %y) -> f64 : i64 {
    %next = arith.addf %total, %old : f64
    scf.yield %next : f64
  }
  return %sum : f64
}

// CHECK-LABEL: func @check_of_an_element_stays_on_the_device(
// CHECK:         scf.execute_region {
// CHECK:           call @rt.exit
// CHECK:         } {rf.team = 1 : i64}
// CHECK-NEXT:    return
func.func @check_of_an_element_stays_on_the_device(%x: !rf.ref<9xi1>, %i: i64) {
  %holds = rf.load %x[%i] : !rf.ref<9xi1>
  rf.check %holds site 1
  return
}

// CHECK-LABEL: func @loop_that_calls_python_stays_on_the_host(
// CHECK:         scf.for
// CHECK:           call @device.read
// CHECK:           call @rt.host
// CHECK:         } {rf.obstacle = "calls back into Python"}
func.func @loop_that_calls_python_stays_on_the_host(%x: !rf.ref<9xf64>, %n: i64) {
  scf.for %i = %n to %n step %n : i64 {
    %element = rf.load %x[%i] : !rf.ref<9xf64>
    rf.host site 1 (%element : f64)
  }
  return
}

// CHECK-LABEL: func @product_falls_back_to_a_kernel(
// CHECK:         call @device.product
// CHECK:         scf.if
// CHECK-NEXT:      scf.execute_region
// CHECK-NEXT:        call @routine.matmul
func.func @product_falls_back_to_a_kernel(%a: tensor<99x99xf32>) -> tensor<99x99xf32> {
  %c = rf.matmul %a, %a : tensor<99x99xf32>, tensor<99x99xf32>
  return %c : tensor<99x99xf32>
}

// RUN: refluent-opt %s --split-input-file --rf-convert-to-linalg --rf-fuse-kernels \
// RUN:   --rf-plan-buffers=on-device --rf-gpu-place-kernels --rf-gpu-outline-kernels | FileCheck %s

// CHECK-LABEL: func @dense_rows_are_one_axis_of_vectors(
// CHECK:         gpu.launch_func @kernels::@map_0 blocks in (%c1024{{.*}} threads in (%c256
// CHECK:       gpu.func @map_0(
// CHECK-NOT:     arith.divui
// CHECK:         scf.for {{.*}} : i32 {
// CHECK:           llvm.load {{.*}} {alignment = 16 : i64} : !llvm.ptr -> vector<4xf32>
// CHECK:           llvm.store {{.*}} {alignment = 16 : i64} : vector<4xf32>
func.func @dense_rows_are_one_axis_of_vectors(%x: tensor<1024x1024xf32>) -> tensor<1024x1024xf32> {
  %y = rf.binary mul %x, %x : tensor<1024x1024xf32>, tensor<1024x1024xf32>
  return %y : tensor<1024x1024xf32>
}

// -----

// CHECK-LABEL: func @huge_array_has_wide_indices_and_a_bounded_grid(
// CHECK:         gpu.launch_func {{.*}} blocks in (%c65536
// CHECK:       gpu.func
// CHECK:         scf.for {{.*}} : i64 {
func.func @huge_array_has_wide_indices_and_a_bounded_grid(%x: tensor<5000000000xi8>)
    -> tensor<5000000000xi8> {
  %y = rf.binary mul %x, %x : tensor<5000000000xi8>, tensor<5000000000xi8>
  return %y : tensor<5000000000xi8>
}

// -----

// CHECK-LABEL: func @row_is_reduced_by_shuffles_and_then_shared_memory(
// CHECK:       llvm.mlir.global {{.*}}addr_space = 3
// CHECK:       gpu.func @reduce_
// CHECK-COUNT-5: gpu.shuffle xor
// CHECK:         gpu.barrier
// CHECK-COUNT-3: gpu.shuffle xor
func.func @row_is_reduced_by_shuffles_and_then_shared_memory(%x: tensor<999x4000xf32>)
    -> tensor<999xf32> {
  %y = rf.reduce max %x [1] : tensor<999x4000xf32>
  return %y : tensor<999xf32>
}

// -----

// CHECK-LABEL: func @column_has_a_thread_to_itself(
// CHECK:       gpu.func @reduce_
// CHECK-NOT:     gpu.shuffle
func.func @column_has_a_thread_to_itself(%x: tensor<40x9999xf32>) -> tensor<9999xf32> {
  %y = rf.reduce add %x [0] : tensor<40x9999xf32>
  return %y : tensor<9999xf32>
}

// -----

// CHECK:       rf.kernels = ["map_0"]
// CHECK-LABEL: func @equal_kernels_are_one(
// CHECK-COUNT-2: gpu.launch_func @kernels::@map_0
func.func @equal_kernels_are_one(%x: tensor<99999xf32>, %y: !rf.ref<99999xf32>,
                                 %z: !rf.ref<99999xf32>) {
  rf.write %x, %y : tensor<99999xf32>, !rf.ref<99999xf32>
  rf.host site 1
  rf.write %x, %z : tensor<99999xf32>, !rf.ref<99999xf32>
  return
}

// -----

// CHECK-LABEL: func @failing_lane_takes_the_lock_and_the_host_waits(
// CHECK:         gpu.launch_func {{.*}}rf.flags = 1
// CHECK-NEXT:    call @device.wait
// CHECK:       gpu.func @lanes_0
// CHECK:         llvm.cmpxchg
// CHECK:         llvm.atomicrmw xchg
// CHECK:         llvm.call @leave
func.func @failing_lane_takes_the_lock_and_the_host_waits(%x: !rf.ref<999xi1>, %n: i64) {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  scf.for %i = %zero to %n step %one : i64 {
    %holds = rf.load %x[%i] : !rf.ref<999xi1>
    rf.check %holds site 1
  } {rf.lanes}
  return
}

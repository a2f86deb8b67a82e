// RUN: refluent-opt %s --rf-convert-to-linalg --rf-plan-buffers=on-device --rf-gpu-place-kernels \
// RUN:   --rf-gpu-outline-kernels --rf-gpu-convert-to-nvvm --rf-convert-to-llvm | FileCheck %s

// CHECK-LABEL: llvm.func @{{.*}}element_is_fetched_by_the_runtime(
// CHECK:         llvm.call @refluent_gpu_read
func.func @element_is_fetched_by_the_runtime(%x: !rf.ref<9xf64>, %i: i64) -> f64 {
  %element = rf.load %x[%i] : !rf.ref<9xf64>
  return %element : f64
}

// CHECK-LABEL: llvm.func @{{.*}}product_is_offered_to_cublas_first(
// CHECK:         llvm.call @refluent_gpu_product
// CHECK:         llvm.call @refluent_gpu_launch
func.func @product_is_offered_to_cublas_first(%a: tensor<99x99xf32>) -> tensor<99x99xf32> {
  %c = rf.matmul %a, %a : tensor<99x99xf32>, tensor<99x99xf32>
  return %c : tensor<99x99xf32>
}

// CHECK: gpu.module @kernels
// CHECK:   llvm.func @product_0(

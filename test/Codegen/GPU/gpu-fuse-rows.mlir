// RUN: refluent-opt %s --rf-convert-to-linalg --rf-fuse-kernels --rf-gpu-fuse-rows | FileCheck %s

// CHECK-LABEL: func @block_takes_a_row_and_keeps_its_sum(
// CHECK:         scf.for
// CHECK:           memref.alloc() : memref<1xf32>
// CHECK:           iterator_types = ["reduction"]
// CHECK:           arith.divf
// CHECK:         } {rf.lanes, rf.team = 64 : i64}
// CHECK-NEXT:    return
func.func @block_takes_a_row_and_keeps_its_sum(%x: tensor<2000x1024xf32>) -> tensor<2000x1024xf32> {
  %sum = rf.reduce add %x [1] : tensor<2000x1024xf32>
  %wide = rf.broadcast %sum [0] : tensor<2000xf32> to tensor<2000x1024xf32>
  %y = rf.binary div %x, %wide : tensor<2000x1024xf32>, tensor<2000x1024xf32>
  return %y : tensor<2000x1024xf32>
}

// CHECK-LABEL: func @thread_takes_a_short_row(
// CHECK:         } {rf.lanes, rf.team = 1 : i64}
func.func @thread_takes_a_short_row(%x: tensor<9000x4xf32>) -> tensor<9000xf32> {
  %sum = rf.reduce add %x [1] : tensor<9000x4xf32>
  return %sum : tensor<9000xf32>
}

// CHECK-LABEL: func @reader_of_other_rows_stays_outside(
// CHECK:         rf.lanes
// CHECK:         arith.divf
func.func @reader_of_other_rows_stays_outside(%x: tensor<200x200xf32>) -> tensor<200x200xf32> {
  %sum = rf.reduce add %x [1] : tensor<200x200xf32>
  %wide = rf.broadcast %sum [1] : tensor<200xf32> to tensor<200x200xf32>
  %y = rf.binary div %x, %wide : tensor<200x200xf32>, tensor<200x200xf32>
  return %y : tensor<200x200xf32>
}

// CHECK-LABEL: func @few_very_long_rows_are_left_to_be_split(
// CHECK-NOT:     rf.lanes
func.func @few_very_long_rows_are_left_to_be_split(%x: tensor<2x900000xf32>) -> tensor<2xf32> {
  %sum = rf.reduce add %x [1] : tensor<2x900000xf32>
  return %sum : tensor<2xf32>
}

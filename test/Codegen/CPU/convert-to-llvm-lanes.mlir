// RUN: refluent-opt %s --rf-convert-to-llvm | FileCheck %s

// CHECK-LABEL: llvm.func @entry.the_runtime_splits_the_range(
// CHECK-SAME:      %[[CALL:[^:]+]]: !llvm.ptr
// CHECK:         %[[TASK:.+]] = llvm.mlir.addressof @[[NAME:task.[0-9]+]]
// CHECK:         %[[WIDTH:.+]] = llvm.mlir.constant(8 : i64)
// CHECK:         llvm.call @refluent_lanes(%[[CALL]], %[[TASK]], %{{.+}}, %{{.+}}, %[[WIDTH]],
// CHECK:       llvm.func internal @[[NAME]](%{{.+}}: !llvm.ptr, %[[OWN:.+]]: !llvm.ptr, %[[BEGIN:.+]]: i64, %[[END:.+]]: i64, %{{.+}}: i64)
// CHECK:         llvm.call @lanes(%[[OWN]], %{{.+}}, %[[BEGIN]], %[[END]],
func.func @the_runtime_splits_the_range(%n: i64, %x: f64) {
  %c0 = arith.constant 0 : i64
  %true = arith.constant true
  call @lanes(%c0, %n, %true, %x) : (i64, i64, i1, f64) -> ()
  return
}

func.func private @lanes(%begin: i64, %end: i64, %together: i1, %x: f64) attributes {rf.lanes = 8} {
  return
}

// RUN: refluent-opt %s --split-input-file --verify-diagnostics --rf-promote-refs \
// RUN:   --rf-convert-to-linalg | FileCheck %s

// A ref crosses as a base, an offset, its dynamic sizes and its strides.
// CHECK-LABEL: func private @identity(
// CHECK-SAME:    memref<f64>, %{{.*}}: index, %{{.*}}: index, %{{.*}}: index)
// CHECK-SAME:    -> (memref<f64>, index, index, index)
func.func private @identity(%x: !rf.ref<?xf64>) -> !rf.ref<?xf64> {
  return %x : !rf.ref<?xf64>
}

// The callee may write, so what was read before the call is copied.
// CHECK-LABEL: func @a_call_may_write(
// CHECK:         linalg.generic
// CHECK:         call @identity
func.func @a_call_may_write(%x: !rf.ref<?xf64>) -> tensor<?xf64> {
  %before = "rf.read"(%x) : (!rf.ref<?xf64>) -> tensor<?xf64>
  %same = call @identity(%x) : (!rf.ref<?xf64>) -> !rf.ref<?xf64>
  return %before : tensor<?xf64>
}

// CHECK-LABEL: func @a_result_may_be_an_operand(
// CHECK:         call @identity
// CHECK:         linalg.generic
// CHECK:         memref.store
func.func @a_result_may_be_an_operand(%x: !rf.ref<?xf64>, %i: i64, %v: f64) -> tensor<?xf64> {
  %same = call @identity(%x) : (!rf.ref<?xf64>) -> !rf.ref<?xf64>
  %before = "rf.read"(%x) : (!rf.ref<?xf64>) -> tensor<?xf64>
  "rf.store"(%v, %same, %i) : (f64, !rf.ref<?xf64>, i64) -> ()
  return %before : tensor<?xf64>
}

// CHECK-LABEL: func private @parameters_may_overlap(
// CHECK:         %[[COPY:.*]] = memref.alloc
// CHECK:         linalg.generic {{.*}} outs(%[[COPY]]
// CHECK:         linalg.generic {{.*}} ins(%[[COPY]]
func.func private @parameters_may_overlap(%x: !rf.ref<8xf64>, %y: !rf.ref<8xf64>) {
  %value = "rf.read"(%x) : (!rf.ref<8xf64>) -> tensor<8xf64>
  "rf.write"(%value, %y) : (tensor<8xf64>, !rf.ref<8xf64>) -> ()
  return
}

// -----

func.func private @external(!rf.ref<8xf64>)

func.func @refs_stay_in_compiled_code(%x: !rf.ref<8xf64>) {
  // expected-error @+1 {{must pass scalars, refs and lists to a private function}}
  call @external(%x) : (!rf.ref<8xf64>) -> ()
  return
}

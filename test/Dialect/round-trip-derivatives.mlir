// RUN: refluent-opt %s | FileCheck %s
// RUN: refluent-opt %s --mlir-print-op-generic | refluent-opt | FileCheck %s

// CHECK-LABEL: func @marks(
// CHECK:         rf.watch %{{.+}} as 0 : f64
// CHECK:         rf.watch %{{.+}} as 1 : !rf.ref<8xf64>
// CHECK:         rf.checkpoint 3
// CHECK:         rf.detach %{{.+}} : f64
// CHECK:         rf.binary scale %{{.+}}, %{{.+}} : f64, f64
// CHECK:         rf.checkpoint 3 end
// CHECK:         rf.linearize(%{{.+}} : f64) by [0]
// CHECK:         rf.grad %{{.+}}(%{{.+}} : f64) or(%{{.+}} : f64) -> f64
// CHECK:         rf.jvp(%{{.+}} : f64) by [0] along(%{{.+}} : f64) -> f64
func.func @marks(%s: f64, %ref: !rf.ref<8xf64>) {
  %x = rf.watch %s as 0 : f64
  %watched = rf.watch %ref as 1 : !rf.ref<8xf64>
  rf.checkpoint 3
  %fixed = rf.detach %x : f64
  %y = rf.binary scale %x, %fixed : f64, f64
  rf.checkpoint 3 end
  %derivative = rf.linearize(%y : f64) by [0]
  %gradient = rf.grad %derivative(%s : f64) or(%s : f64) -> f64
  %tangent = rf.jvp(%y : f64) by [0] along(%s : f64) -> f64
  return
}

// CHECK-LABEL: func @custom_derivative(
// CHECK:         rf.custom_vjp(%{{.+}} : f64) of(%{{.+}} : f32) -> (f64) {
// CHECK:           rf.yield %{{.+}} : f32
func.func @custom_derivative(%x: f32, %y: f64) {
  %0 = rf.custom_vjp(%y : f64) of(%x : f32) -> (f64) {
  ^bb0(%cotangent: f64):
    rf.yield %x : f32
  }
  return
}

// CHECK-LABEL: func @storage(
// CHECK:         rf.alloc_like %{{.+}} : !rf.ref<?x8xf64>
// CHECK:         rf.address %{{.+}} : !rf.ref<?x8xf64>
// CHECK:         rf.tape : !rf.ref<?xi1>
// CHECK:         rf.tape zeroed : !rf.ref<?x8xf64>
// CHECK:         rf.slot %{{.+}}[%{{.+}}] : !rf.ref<?x8xf64> to !rf.ref<8xf64>
// CHECK:         rf.list_clear %{{.+}}
func.func @storage(%ref: !rf.ref<?x8xf64>, %i: i64, %list: !rf.list) {
  %like = rf.alloc_like %ref : !rf.ref<?x8xf64>
  %address = rf.address %ref : !rf.ref<?x8xf64>
  %flags = rf.tape : !rf.ref<?xi1>
  %tape = rf.tape zeroed : !rf.ref<?x8xf64>
  %row = rf.slot %tape[%i] : !rf.ref<?x8xf64> to !rf.ref<8xf64>
  rf.list_clear %list
  return
}

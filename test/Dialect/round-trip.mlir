// Every op and type prints as it is written, also after a trip through the generic form.
// RUN: refluent-opt %s | FileCheck %s
// RUN: refluent-opt %s --mlir-print-op-generic | refluent-opt | FileCheck %s

// CHECK-LABEL: func private @types(
// CHECK-SAME:    !rf.ref<f16>, !rf.ref<8x?xi1>, !rf.ref<0xcomplex<f32>>, !rf.list)
func.func private @types(!rf.ref<f16>, !rf.ref<8x?xi1>, !rf.ref<0xcomplex<f32>>, !rf.list)

// CHECK-LABEL: func @elementwise(
// CHECK:         rf.unary exp %{{.+}} : tensor<8xf64>
// CHECK:         rf.binary add %{{.+}}, %{{.+}} : tensor<8xf64>, f64
// CHECK:         rf.binary div unsigned %{{.+}}, %{{.+}} : i64, i64
// CHECK:         rf.compare lt %{{.+}}, %{{.+}} : f64, tensor<8xf64>
// CHECK:         rf.compare ge unsigned %{{.+}}, %{{.+}} : i64, i64
// CHECK:         rf.select %{{.+}}, %{{.+}}, %{{.+}} : tensor<8xi1>, tensor<8xf64>, f64
// CHECK:         rf.cast %{{.+}} : tensor<8xf64> to tensor<8xf32>
// CHECK:         rf.cast unsigned %{{.+}} : i64 to f64
// CHECK:         rf.overflows mul %{{.+}}, %{{.+}}
func.func @elementwise(%x: tensor<8xf64>, %s: f64, %i: i64) {
  %0 = rf.unary exp %x : tensor<8xf64>
  %1 = rf.binary add %x, %s : tensor<8xf64>, f64
  %2 = rf.binary div unsigned %i, %i : i64, i64
  %3 = rf.compare lt %s, %x : f64, tensor<8xf64>
  %4 = rf.compare ge unsigned %i, %i : i64, i64
  %5 = rf.select %3, %x, %s : tensor<8xi1>, tensor<8xf64>, f64
  %6 = rf.cast %x : tensor<8xf64> to tensor<8xf32>
  %7 = rf.cast unsigned %i : i64 to f64
  %8 = rf.overflows mul %i, %i
  return
}

// CHECK-LABEL: func @arrays(
// CHECK:         rf.undef : f64
// CHECK:         rf.iota : tensor<8xi64>
// CHECK:         rf.iota(%{{.+}}) : tensor<?xi64>
// CHECK:         rf.pack %{{.+}}, %{{.+}} : (f64, f64) to tensor<2xf64>
// CHECK:         rf.extract %{{.+}}[%{{.+}}, %{{.+}}] : tensor<4x4xf64>
// CHECK:         rf.concat %{{.+}}, %{{.+}} along 1 : tensor<4x4xf64>, tensor<4x4xf64>
// CHECK:         rf.gather %{{.+}}[%{{.+}}] : tensor<4x4xf64>, tensor<2xi64>
// CHECK:         rf.reduce add %{{.+}} [0] : tensor<4x4xf64>
// CHECK:         rf.reduce max unsigned %{{.+}} [0] : tensor<2xi64>
// CHECK:         rf.scan mul %{{.+}} along 1 : tensor<4x4xf64>
// CHECK:         rf.matmul %{{.+}}, %{{.+}} : tensor<4x4xf64>, tensor<4x4xf64>
// CHECK:         rf.routine "sort"(%{{.+}}, %{{.+}}) sizes(%{{.+}}) : (tensor<4x4xf64>, i64) -> tensor<?xf64>
func.func @arrays(%m: tensor<4x4xf64>, %at: tensor<2xi64>, %s: f64, %i: i64) {
  %0 = rf.undef : f64
  %1 = rf.iota : tensor<8xi64>
  %2 = rf.iota(%i) : tensor<?xi64>
  %3 = rf.pack %s, %s : (f64, f64) to tensor<2xf64>
  %4 = rf.extract %m[%i, %i] : tensor<4x4xf64>
  %5 = rf.concat %m, %m along 1 : tensor<4x4xf64>, tensor<4x4xf64>
  %6 = rf.gather %m[%at] : tensor<4x4xf64>, tensor<2xi64>
  %7 = rf.reduce add %m [0] : tensor<4x4xf64>
  %8 = rf.reduce max unsigned %at [0] : tensor<2xi64>
  %9 = rf.scan mul %m along 1 : tensor<4x4xf64>
  %10 = rf.matmul %m, %m : tensor<4x4xf64>, tensor<4x4xf64>
  %11 = rf.routine "sort"(%m, %i) sizes(%i) : (tensor<4x4xf64>, i64) -> tensor<?xf64>
  return
}

// CHECK-LABEL: func @views(
// CHECK:         rf.slice %{{.+}}[%{{.+}}, 3] [1, %{{.+}}] [1, -1] drop [0] : !rf.ref<4x4xf64> to !rf.ref<?xf64>
// CHECK:         rf.transpose %{{.+}} [1, 0] : !rf.ref<4x4xf64>
// CHECK:         rf.broadcast %{{.+}} [] : f64 to tensor<8xf64>
// CHECK:         rf.broadcast %{{.+}} [1] stretch [0](%{{.+}}) : tensor<?xf64> to tensor<2x?xf64>
// CHECK:         rf.reshape %{{.+}}(%{{.+}}) : tensor<?xf64> to tensor<2x?xf64>
// CHECK:         rf.diagonal %{{.+}} : !rf.ref<4x4xf64>
// CHECK:         rf.reinterpret %{{.+}} part 1 : !rf.ref<4x4xf64> to !rf.ref<4x4xi32>
// CHECK:         rf.dim %{{.+}}, 0 : tensor<?xf64>
func.func @views(%a: !rf.ref<4x4xf64>, %x: tensor<?xf64>, %s: f64, %i: i64) {
  %0 = rf.slice %a[%i, 3] [1, %i] [1, -1] drop [0] : !rf.ref<4x4xf64> to !rf.ref<?xf64>
  %1 = rf.transpose %a [1, 0] : !rf.ref<4x4xf64>
  %2 = rf.broadcast %s [] : f64 to tensor<8xf64>
  %3 = rf.broadcast %x [1] stretch [0](%i) : tensor<?xf64> to tensor<2x?xf64>
  %4 = rf.reshape %x(%i) : tensor<?xf64> to tensor<2x?xf64>
  %5 = rf.diagonal %a : !rf.ref<4x4xf64>
  %6 = rf.reinterpret %a part 1 : !rf.ref<4x4xf64> to !rf.ref<4x4xi32>
  %7 = rf.dim %x, 0 : tensor<?xf64>
  return
}

// CHECK-LABEL: func @memory(
// CHECK:         rf.ref %{{.+}} : tensor<8xf64> to !rf.ref<8xf64>
// CHECK:         rf.alloc(%{{.+}}) : !rf.ref<2x?xf64>
// CHECK:         rf.read %{{.+}} : !rf.ref<8xf64>
// CHECK:         rf.write %{{.+}}, %{{.+}} : f64, !rf.ref<8xf64>
// CHECK:         rf.load %{{.+}}[%{{.+}}] : !rf.ref<8xf64>
// CHECK:         rf.store %{{.+}}, %{{.+}}[%{{.+}}] : !rf.ref<8xf64>
// CHECK:         rf.scatter %{{.+}}, %{{.+}}[%{{.+}}] : tensor<8xf64>, !rf.ref<8xf64>, tensor<8xi64>
// CHECK:         rf.scatter by add %{{.+}}, %{{.+}}[%{{.+}}] : tensor<8xf64>, !rf.ref<8xf64>, tensor<8xi64>
// CHECK:         rf.list_new
// CHECK:         rf.list_set %{{.+}}[%{{.+}}] = (%{{.+}}, %{{.+}} : f64, !rf.ref<8xf64>)
// CHECK:         rf.list_get %{{.+}}[%{{.+}}] : f64, !rf.ref<8xf64>
func.func @memory(%x: tensor<8xf64>, %at: tensor<8xi64>, %s: f64, %i: i64) {
  %a = rf.ref %x : tensor<8xf64> to !rf.ref<8xf64>
  %0 = rf.alloc(%i) : !rf.ref<2x?xf64>
  %1 = rf.read %a : !rf.ref<8xf64>
  rf.write %s, %a : f64, !rf.ref<8xf64>
  %2 = rf.load %a[%i] : !rf.ref<8xf64>
  rf.store %s, %a[%i] : !rf.ref<8xf64>
  rf.scatter %x, %a[%at] : tensor<8xf64>, !rf.ref<8xf64>, tensor<8xi64>
  rf.scatter by add %x, %a[%at] : tensor<8xf64>, !rf.ref<8xf64>, tensor<8xi64>
  %list = rf.list_new
  rf.list_set %list[%i] = (%s, %a : f64, !rf.ref<8xf64>)
  %3:2 = rf.list_get %list[%i] : f64, !rf.ref<8xf64>
  return
}

// CHECK-LABEL: func @control(
// CHECK:         rf.scope 0 -> (f64) {
// CHECK:         rf.loop 1(%{{.+}} : f64) {
// CHECK:         rf.if %{{.+}} -> (f64) {
// CHECK:         rf.yield %{{.+}} : f64
// CHECK:         rf.break 0(%{{.+}} : f64)
// CHECK:         rf.continue 1(%{{.+}} : f64)
// CHECK:         rf.raise site 1(%{{.+}} : f64)
// CHECK:         rf.for 2 count %{{.+}}(%{{.+}} : f64) -> (f64) {
// CHECK:         rf.continue 2(%{{.+}} : f64)
// CHECK:         rf.check %{{.+}} site 2(%{{.+}} : i64)
// CHECK:         rf.host site 3
// CHECK:         rf.poll
func.func @control(%c: i1, %s: f64, %n: i64) {
  %0 = rf.scope 0 -> (f64) {
    rf.loop 1(%s : f64) {
    ^bb0(%old: f64):
      %new = rf.if %c -> (f64) {
        rf.yield %old : f64
      } else {
        rf.break 0(%old : f64)
      }
      rf.continue 1(%new : f64)
    }
    rf.raise site 1(%s : f64)
  }
  %1 = rf.for 2 count %n(%s : f64) -> (f64) {
  ^bb0(%i: i64, %old: f64):
    rf.continue 2(%old : f64)
  }
  rf.check %c site 2(%n : i64)
  rf.host site 3
  rf.poll
  return
}

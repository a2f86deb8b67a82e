// RUN: refluent-opt %s --split-input-file --verify-diagnostics --rf-outline-lanes | FileCheck %s

// CHECK-LABEL: func @constants_and_views_are_not_passed(
// CHECK-SAME:      %[[X:.+]]: memref<8xf64>, %[[N:.+]]: i64)
// CHECK-NOT:     scf.for
// CHECK:         call @lanes(%c0_i64, %[[N]], %true, %[[X]])
// CHECK:       func private @lanes(%[[BEGIN:.+]]: i64, %[[END:.+]]: i64, %{{.+}}: i1, %[[X:.+]]: memref<8xf64>)
// CHECK-SAME:      attributes {rf.lanes = 1 : i64, rf.shallow}
// CHECK:         scf.for %{{.+}} = %[[BEGIN]] to %[[END]]
// CHECK-DAG:       memref.reinterpret_cast %[[X]]
// CHECK-DAG:       arith.constant 2.0
func.func @constants_and_views_are_not_passed(%x: memref<8xf64>, %n: i64) {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %two = arith.constant 2.0 : f64
  %even = memref.reinterpret_cast %x to offset: [0], sizes: [4], strides: [2]
      : memref<8xf64> to memref<4xf64, strided<[2]>>
  scf.for %lane = %c0 to %n step %c1 : i64 {
    %i = arith.index_cast %lane : i64 to index
    memref.store %two, %even[%i] : memref<4xf64, strided<[2]>>
  } {rf.lanes}
  return
}

// -----

// CHECK-LABEL: func @overlaps_are_kept(
// CHECK:       func private @lanes(
// CHECK-SAME:      memref<8xf64> {rf.overlap = 0 : i64}, %{{.+}}: memref<9xf64> {rf.overlap = 0 : i64},
// CHECK-SAME:      memref<10xf64>)
func.func @overlaps_are_kept(%x: memref<8xf64> {rf.overlap = 3}, %y: memref<9xf64> {rf.overlap = 3},
                             %z: memref<10xf64>, %n: i64) {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  scf.for %lane = %c0 to %n step %c1 : i64 {
    %i = arith.index_cast %lane : i64 to index
    %v = memref.load %x[%i] : memref<8xf64>
    memref.store %v, %y[%i] : memref<9xf64>
    memref.store %v, %z[%i] : memref<10xf64>
  } {rf.lanes}
  return
}

// -----

func.func private @work(i64)

// CHECK-LABEL: func @many_inner_lanes_are_outlined_and_a_few_are_not(
// CHECK:       func private @lanes({{.*}} rf.threaded}
// CHECK:         scf.for
// CHECK:           scf.for
// CHECK-NEXT:        call @work
// CHECK-NEXT:      }{{$}}
// CHECK:           call @[[INNER:lanes_[0-9]+]](
// CHECK:       func private @[[INNER]]({{.*}} rf.shallow}
func.func @many_inner_lanes_are_outlined_and_a_few_are_not(%n: i64) {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %c3 = arith.constant 3 : i64
  scf.for %outer = %c0 to %n step %c1 : i64 {
    scf.for %few = %c0 to %c3 step %c1 : i64 {
      func.call @work(%few) : (i64) -> ()
    } {rf.lanes}
    scf.for %many = %c0 to %n step %c1 : i64 {
      func.call @work(%many) : (i64) -> ()
    } {rf.lanes}
  } {rf.lanes}
  return
}

// -----

// CHECK-LABEL: func private @lanes_in_a_recursion_are_not_shallow(
// CHECK:       func private @lanes({{.*}} attributes {rf.lanes = 1 : i64}
func.func private @lanes_in_a_recursion_are_not_shallow(%n: i64) {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  scf.for %lane = %c0 to %n step %c1 : i64 {
    func.call @lanes_in_a_recursion_are_not_shallow(%lane) : (i64) -> ()
  } {rf.lanes}
  return
}

// -----

func.func @lanes_start_at_zero(%n: i64) {
  %c1 = arith.constant 1 : i64
  // expected-error @+1 {{lanes must count from 0 in i64 steps of 1, and carry nothing}}
  scf.for %lane = %c1 to %n step %c1 : i64 {
  } {rf.lanes}
  return
}

// -----

func.func private @rt.host(i64)

func.func @lanes_do_not_print(%n: i64) {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  scf.for %lane = %c0 to %n step %c1 : i64 {
    // expected-error @+1 {{a lane cannot call the host}}
    func.call @rt.host(%c1) : (i64) -> ()
  } {rf.lanes}
  return
}

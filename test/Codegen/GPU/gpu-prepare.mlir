// RUN: refluent-opt %s --rf-gpu-prepare | FileCheck %s

memref.global "private" constant @table : memref<2xf64> = dense<[1.0, 2.0]>

// CHECK-LABEL: func @constant_is_uploaded_once_before_any_loop(
// CHECK-NEXT:    %[[COPY:.+]] = memref.alloc()
// CHECK-NEXT:    %[[HOST:.+]] = memref.get_global @table
// CHECK-NEXT:    call @device.write(%[[HOST]], %[[COPY]])
// CHECK-NEXT:    scf.for
// CHECK-NEXT:      memref.load %[[COPY]]
func.func @constant_is_uploaded_once_before_any_loop(%n: index, %out: memref<f64>) {
  scf.for %i = %n to %n step %n {
    %table = memref.get_global @table : memref<2xf64>
    %x = memref.load %table[%i] : memref<2xf64>
    memref.store %x, %out[] : memref<f64>
  }
  return
}

// CHECK-LABEL: func @counter_is_carried(
// CHECK-SAME:      %[[START:[^:]+]]: i64
// CHECK-NOT:     memref
// CHECK:         %[[LAST:.+]] = scf.for {{.*}} iter_args(%[[OLD:.+]] = %[[START]])
// CHECK:           scf.if
// CHECK-NEXT:        %[[NEW:.+]] = arith.addi %[[OLD]], %[[START]]
// CHECK-NEXT:        scf.yield %[[NEW]]
// CHECK-NEXT:      else
// CHECK-NEXT:        scf.yield %[[OLD]]
// CHECK:         return %[[LAST]]
func.func @counter_is_carried(%start: i64, %n: index, %counts: i1) -> i64 {
  %cell = memref.alloc() : memref<i64>
  memref.store %start, %cell[] : memref<i64>
  scf.for %i = %n to %n step %n {
    scf.if %counts {
      %old = memref.load %cell[] : memref<i64>
      %new = arith.addi %old, %start : i64
      memref.store %new, %cell[] : memref<i64>
    }
  }
  %last = memref.load %cell[] : memref<i64>
  return %last : i64
}

// CHECK-LABEL: func @returned_cell_stays(
// CHECK:         memref.store
func.func @returned_cell_stays(%x: i64) -> memref<i64> {
  %cell = memref.alloc() : memref<i64>
  memref.store %x, %cell[] : memref<i64>
  return %cell : memref<i64>
}

// CHECK-LABEL: func @nested_lanes_become_one_loop(
// CHECK:         %[[COUNT:.+]] = arith.muli
// CHECK:         scf.for %[[LANE:[^ ]+]] = {{.*}} to %[[COUNT]]
// CHECK-DAG:       arith.remui %[[LANE]]
// CHECK-DAG:       arith.divui %[[LANE]]
// CHECK-NOT:       scf.for
// CHECK:         } {rf.lanes}
func.func @nested_lanes_become_one_loop(%m: i64, %n: i64, %out: memref<?x?xi64>) {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  scf.for %i = %zero to %m step %one : i64 {
    scf.for %j = %zero to %n step %one : i64 {
      %row = arith.index_cast %i : i64 to index
      %column = arith.index_cast %j : i64 to index
      memref.store %j, %out[%row, %column] : memref<?x?xi64>
    } {rf.lanes}
  } {rf.lanes}
  return
}

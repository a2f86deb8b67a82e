// RUN: not refluent-opt %s --split-input-file --rf-grad 2>&1 | FileCheck %s

// CHECK: error: a pullback leaves the branch, the loop or the call in which `vjp` made it
func.func @derivative_escapes(%x: f64) -> i64 {
  %v = rf.watch %x as 1 : f64
  %d = rf.linearize(%v : f64) by [1]
  return %d : i64
}

// -----

// CHECK: error: this writes to an array that may overlap another
func.func @overlap(%a: !rf.ref<4xf64> {rf.overlap = 0}, %b: !rf.ref<4xf64> {rf.overlap = 0},
                   %x: f64, %i: i64) -> f64 {
  %v = rf.watch %x as 1 : f64
  rf.store %v, %a[%i] : !rf.ref<4xf64>
  %y = rf.load %b[%i] : !rf.ref<4xf64>
  %d = rf.linearize(%y : f64) by [1]
  %dx = rf.grad %d(%x : f64) or (%x : f64) -> f64
  return %dx : f64
}

// -----

// CHECK: error: this 'rf.scope' is not something that --rf-lower-exits leaves
func.func @exits_come_first() {
  rf.scope 0 {
    rf.break 0
  }
  return
}

// RUN: refluent-opt %s --rf-convert-to-llvm | FileCheck %s

func.func private @rt.tape(i64, i64) -> memref<f64>
func.func private @rt.slot(memref<f64>, i64, i64) -> index

// The runtime is called only for a row whose chunk is absent.
// CHECK-LABEL: llvm.func @entry.row_is_found_inline(
// CHECK:         llvm.call @refluent_make_tape
// CHECK:         llvm.intr.ctlz
// CHECK:         llvm.load
// CHECK:         llvm.cond_br
// CHECK:         llvm.call @refluent_grow_tape
func.func @row_is_found_inline(%i: i64) -> index {
  %length = arith.constant 96 : i64
  %zeroed = arith.constant 0 : i64
  %tape = func.call @rt.tape(%length, %zeroed) : (i64, i64) -> memref<f64>
  %offset = func.call @rt.slot(%tape, %i, %length) : (memref<f64>, i64, i64) -> index
  return %offset : index
}

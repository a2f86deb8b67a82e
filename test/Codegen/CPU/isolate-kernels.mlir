// RUN: refluent-opt %s --rf-isolate-kernels=maximum-inline=1 | FileCheck %s

#id = affine_map<(i) -> (i)>
#fill = {indexing_maps = [#id], iterator_types = ["parallel"]}

// CHECK-LABEL: func @few_kernels_stay_in_line(
// CHECK-NOT:     scf.parallel
func.func @few_kernels_stay_in_line(%x: memref<100xf64>, %v: f64) {
  linalg.generic #fill outs(%x : memref<100xf64>) {
  ^bb0(%old: f64):
    linalg.yield %v : f64
  }
  return
}

// The kernel of four elements is no loop, and stays where its array can be in registers.
// CHECK-LABEL: func @many_kernels_become_tasks(
// CHECK:         scf.parallel
// CHECK-NEXT:      linalg.generic {{.*}} memref<100xf64>
// CHECK:         scf.parallel
// CHECK-NEXT:      linalg.generic {{.*}} memref<?xf64>
// CHECK-NOT:     scf.parallel
// CHECK:         linalg.generic {{.*}} memref<4xf64>
func.func @many_kernels_become_tasks(%x: memref<100xf64>, %y: memref<?xf64>, %z: memref<4xf64>,
                                     %v: f64) {
  linalg.generic #fill outs(%x : memref<100xf64>) {
  ^bb0(%old: f64):
    linalg.yield %v : f64
  }
  linalg.generic #fill outs(%y : memref<?xf64>) {
  ^bb0(%old: f64):
    linalg.yield %v : f64
  }
  linalg.generic #fill outs(%z : memref<4xf64>) {
  ^bb0(%old: f64):
    linalg.yield %v : f64
  }
  return
}

// RUN: refluent-opt %s --rf-plan-buffers | FileCheck %s --check-prefix=PLAN
// RUN: refluent-opt %s --rf-insert-polls | FileCheck %s --check-prefix=POLL
// RUN: refluent-opt %s --rf-fuse-kernels | FileCheck %s --check-prefix=FUSE

// A recursive function keeps only tiny buffers on the stack, and frees all but its results.
// PLAN-LABEL: func private @makes(
// PLAN:         %[[MARK:.*]] = call @rt.mark()
// PLAN:         memref.alloca() {{.*}} : memref<2xf64>
// PLAN:         %[[PAGE:.*]] = memref.alloc() : memref<512xf64>
// PLAN:         %[[MADE:.*]] = memref.alloc() : memref<f64>
// PLAN:         memref.dealloc %[[PAGE]]
// PLAN:         call @rt.sweep{{.*}}(%[[MARK]], %[[MADE]])
// PLAN-NEXT:    return %[[MADE]]

// It pays from its caller's budget.
// POLL-LABEL: func private @makes(
// POLL-SAME:    %[[BUDGET:[^:]*]]: memref<i64>)
// POLL:         memref.load %[[BUDGET]][]
// POLL:         call @rt.poll()
// POLL:         call @ignores(%{{.*}}, %{{.*}}, %[[BUDGET]])
func.func private @makes() -> memref<f64> {
  %tiny = memref.alloc() : memref<2xf64>
  %page = memref.alloc() : memref<512xf64>
  %made = memref.alloc() : memref<f64>
  call @ignores(%tiny, %page) : (memref<2xf64>, memref<512xf64>) -> ()
  return %made : memref<f64>
}

func.func private @ignores(%a: memref<2xf64>, %b: memref<512xf64>) {
  return
}

// PLAN-LABEL: func @results_are_swept(
// PLAN:         scf.for
// PLAN-NEXT:      call @rt.sweep
// PLAN-NEXT:      call @makes
func.func @results_are_swept(%zero: index, %count: index, %one: index) {
  scf.for %i = %zero to %count step %one {
    %made = func.call @makes() : () -> memref<f64>
  }
  return
}

#same = affine_map<(i) -> (i)>
#fill = {indexing_maps = [#same], iterator_types = ["parallel"]}

// The callee may fail, and the first write must have happened by then.
// FUSE-LABEL: func @a_write_stays_before_a_call(
// FUSE:         linalg.generic
// FUSE:         call @makes
// FUSE:         linalg.generic
func.func @a_write_stays_before_a_call(%x: memref<8xf64>, %y: memref<8xf64>, %v: f64) {
  linalg.generic #fill outs(%x : memref<8xf64>) {
  ^bb0(%old: f64):
    linalg.yield %v : f64
  }
  %made = call @makes() : () -> memref<f64>
  linalg.generic #fill outs(%y : memref<8xf64>) {
  ^bb0(%old: f64):
    linalg.yield %v : f64
  }
  return
}

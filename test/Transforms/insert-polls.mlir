// RUN: refluent-opt %s --rf-insert-polls | FileCheck %s

func.func private @rt.poll()
func.func private @rt.host(i64)
func.func private @more() -> i1

// CHECK-LABEL: func @while_polls_when_its_budget_runs_out(
// CHECK-NEXT:    %[[BUDGET:.+]] = memref.alloca() : memref<i64>
// CHECK:         memref.store %c1000000_i64, %[[BUDGET]][]
// CHECK-NEXT:    scf.while
// CHECK:           %[[OLD:.+]] = memref.load %[[BUDGET]][]
// CHECK-NEXT:      %[[LEFT:.+]] = arith.subi %[[OLD]],
// CHECK-NEXT:      memref.store %[[LEFT]], %[[BUDGET]][]
// CHECK:           %[[SPENT:.+]] = arith.cmpi sle, %[[LEFT]], %c0
// CHECK-NEXT:      scf.if %[[SPENT]] {
// CHECK-NEXT:        call @rt.poll()
// CHECK:             memref.store %c1000000_i64{{.*}}, %[[BUDGET]][]
// CHECK-NEXT:      }
// CHECK-NEXT:      call @more
func.func @while_polls_when_its_budget_runs_out() {
  scf.while : () -> () {
    func.call @rt.poll() : () -> ()
    %more = func.call @more() : () -> i1
    scf.condition(%more)
  } do {
    scf.yield
  }
  return
}

// CHECK-LABEL: func @innermost_loop_pays_by_the_strip(
// CHECK-SAME:    %[[N:[^:]+]]: i64, %[[X:[^:]+]]: f64
// CHECK:         %[[ALL:.+]] = scf.for %[[BEGIN:.+]] = %c0_i64 to %[[N]] step %c65536_i64 iter_args(%[[SO_FAR:.+]] = %[[X]])
// CHECK:           %[[END:.+]] = arith.minsi %{{.+}}, %[[N]]
// CHECK-NEXT:      %[[TRIPS:.+]] = arith.subi %[[END]], %[[BEGIN]]
// CHECK:           arith.muli %[[TRIPS]],
// CHECK:             call @rt.poll()
// CHECK:           %[[STRIP:.+]] = scf.for %{{.+}} = %[[BEGIN]] to %[[END]] step %c1_i64 iter_args(%{{.+}} = %[[SO_FAR]])
// CHECK-NEXT:        arith.addf
// CHECK-NEXT:        scf.yield
// CHECK:           scf.yield %[[STRIP]]
// CHECK:         return %[[ALL]]
func.func @innermost_loop_pays_by_the_strip(%n: i64, %x: f64) -> f64 {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %sum = scf.for %i = %zero to %n step %one iter_args(%old = %x) -> f64 : i64 {
    %new = arith.addf %old, %x : f64
    scf.yield %new : f64
  }
  return %sum : f64
}

// CHECK-LABEL: func @bounded_loops_are_left_alone(
// CHECK-NOT:     alloca
// CHECK-NOT:     @rt.poll
func.func @bounded_loops_are_left_alone(%n: i64, %x: f64, %out: memref<f64>) {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %limit = arith.constant 100 : i64
  %count = arith.minsi %n, %limit : i64
  scf.for %i = %zero to %count step %one : i64 {
    scf.for %j = %zero to %i step %one : i64 {
      memref.store %x, %out[] : memref<f64>
    }
  }
  return
}

// CHECK-LABEL: func @short_loop_counts_toward_its_parent(
// CHECK:         scf.for
// CHECK-NEXT:      arith.constant 10001 : i64
// CHECK:             call @rt.poll()
// CHECK:           scf.for
// CHECK-NEXT:        memref.store
func.func @short_loop_counts_toward_its_parent(%x: f64, %out: memref<f64>) {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %count = arith.constant 5000 : i64
  scf.for %i = %zero to %count step %one : i64 {
    scf.for %j = %zero to %count step %one : i64 {
      memref.store %x, %out[] : memref<f64>
    }
  }
  return
}

// CHECK-LABEL: func @host_call_takes_a_large_share(
// CHECK:         scf.for
// CHECK-NEXT:      arith.constant 31251 : i64
func.func @host_call_takes_a_large_share(%lo: i64, %hi: i64, %step: i64) {
  scf.for %i = %lo to %hi step %step : i64 {
    func.call @rt.host(%i) : (i64) -> ()
  }
  return
}

// CHECK-LABEL: func @dynamic_kernel_takes_a_large_share(
// CHECK:         scf.for
// CHECK-NEXT:      arith.constant 31251 : i64
// CHECK-NOT:       memref.dim
// CHECK:           linalg.generic
func.func @dynamic_kernel_takes_a_large_share(%lo: i64, %hi: i64, %step: i64, %x: f64, %out: memref<?xf64>) {
  scf.for %i = %lo to %hi step %step : i64 {
    linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]} outs(%out : memref<?xf64>) {
    ^bb0(%old: f64):
      linalg.yield %x : f64
    }
  }
  return
}

// CHECK-LABEL: func @other_threads_never_poll(
// CHECK-NOT:     @rt.poll
func.func @other_threads_never_poll(%lo: index, %hi: index, %step: index, %x: f64, %out: memref<f64>) {
  scf.parallel (%i) = (%lo) to (%hi) step (%step) {
    scf.for %j = %lo to %hi step %step {
      memref.store %x, %out[] : memref<f64>
    }
  }
  return
}

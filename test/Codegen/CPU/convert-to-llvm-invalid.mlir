// RUN: refluent-opt %s --split-input-file --rf-convert-to-llvm --verify-diagnostics

func.func @service_in_a_task(%n: index) {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  scf.parallel (%i) = (%zero) to (%n) step (%one) {
    // expected-error @below {{a service cannot be called from a parallel loop}}
    func.call @rt.poll() : () -> ()
  }
  return
}
func.func private @rt.poll()

// -----

func.func @parallel_loop_with_a_step(%n: index) {
  // expected-error @below {{a parallel loop must count from 0 in steps of 1}}
  scf.parallel (%i) = (%n) to (%n) step (%n) {
  }
  return
}

// -----

func.func @unknown_routine() {
  // expected-error @below {{the runtime has no such routine as @routine.guess}}
  call @routine.guess() : () -> ()
  return
}
func.func private @routine.guess()

// -----

// expected-error @below {{the runtime cannot pass a value of type 'vector<4xf32>'}}
func.func @vector_argument(%x: vector<4xf32>) {
  return
}

// -----

func.func @unbounded_stack(%n: index) {
  // expected-error @below {{a buffer on the stack must have a static size}}
  %buffer = memref.alloca(%n) : memref<?xf64>
  return
}

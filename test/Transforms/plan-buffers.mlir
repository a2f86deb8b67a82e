// RUN: refluent-opt %s --rf-plan-buffers | FileCheck %s
// RUN: refluent-opt %s --rf-plan-buffers --canonicalize | FileCheck %s --check-prefix=FOLDED

func.func private @small(memref<8xf64>)
func.func private @page(memref<512xf64>)
func.func private @large(memref<1024xf64>)
func.func private @both(memref<1024xf64>, memref<1024xf64>)
func.func private @dynamic(memref<?xf64>)
func.func private @base(memref<f64>)
func.func private @more() -> i1
func.func private @rt.exit(i64)
func.func private @rt.exit.1(i64, memref<8xf64>)
func.func private @rt.list_set(i64, i64, memref<8xf64>)

// CHECK-LABEL: func @small_buffer_goes_on_the_stack(
// CHECK-NEXT:    %[[A:.+]] = memref.alloca()
// CHECK-NEXT:    scf.for
// CHECK-NEXT:      call @small(%[[A]])
// CHECK-NOT:     dealloc
func.func @small_buffer_goes_on_the_stack(%lo: index, %hi: index, %step: index) {
  scf.for %i = %lo to %hi step %step {
    %a = memref.alloc() : memref<8xf64>
    func.call @small(%a) : (memref<8xf64>) -> ()
  }
  return
}

// CHECK-LABEL: func @returned_buffer_outlives_the_call(
// CHECK-NEXT:    %[[A:.+]] = memref.alloc()
// CHECK-NEXT:    return %[[A]]
func.func @returned_buffer_outlives_the_call() -> memref<8xf64> {
  %a = memref.alloc() : memref<8xf64>
  return %a : memref<8xf64>
}

// The host reads a payload after the stack is gone.
// CHECK-LABEL: func @payload_is_on_the_heap_and_freed_if_nothing_fails(
// CHECK-NEXT:    %[[A:.+]] = memref.alloc()
// CHECK:           call @rt.exit
// CHECK-NEXT:    }
// CHECK-NEXT:    memref.dealloc %[[A]]
func.func @payload_is_on_the_heap_and_freed_if_nothing_fails(%failed: i1, %site: i64) {
  %a = memref.alloc() : memref<8xf64>
  scf.if %failed {
    func.call @rt.exit.1(%site, %a) : (i64, memref<8xf64>) -> ()
  }
  return
}

// CHECK-LABEL: func @buffer_is_freed_after_the_last_use_of_any_view(
// CHECK-NEXT:    %[[A:.+]] = memref.alloc()
// CHECK:         call @base
// CHECK-NEXT:    memref.dealloc %[[A]]
// CHECK-NEXT:    call @more
func.func @buffer_is_freed_after_the_last_use_of_any_view(%c: i1, %other: memref<f64>) {
  %a = memref.alloc() : memref<1024xf64>
  %view = memref.reinterpret_cast %a to offset: [0], sizes: [], strides: [] : memref<1024xf64> to memref<f64>
  %either = arith.select %c, %view, %other : memref<f64>
  func.call @large(%a) : (memref<1024xf64>) -> ()
  func.call @base(%either) : (memref<f64>) -> ()
  func.call @more() : () -> i1
  return
}

// CHECK-LABEL: func @temporary_leaves_every_loop_but_not_the_branch_around_them(
// CHECK-NEXT:    scf.if
// CHECK-NEXT:      %[[A:.+]] = memref.alloc()
// CHECK-NEXT:      scf.for
// CHECK-NEXT:        scf.for
// CHECK-NEXT:          call @large(%[[A]])
// CHECK-NEXT:        }
// CHECK-NEXT:      }
// CHECK-NEXT:      memref.dealloc %[[A]]
func.func @temporary_leaves_every_loop_but_not_the_branch_around_them(%c: i1, %lo: index, %hi: index, %step: index) {
  scf.if %c {
    scf.for %i = %lo to %hi step %step {
      scf.for %j = %lo to %hi step %step {
        %a = memref.alloc() : memref<1024xf64>
        func.call @large(%a) : (memref<1024xf64>) -> ()
      }
    }
  }
  return
}

// CHECK-LABEL: func @enormous_buffer_waits_until_it_is_needed(
// CHECK-NEXT:    scf.for
// CHECK-NEXT:      memref.alloc()
func.func @enormous_buffer_waits_until_it_is_needed(%lo: index, %hi: index, %step: index, %x: f64) {
  scf.for %i = %lo to %hi step %step {
    %a = memref.alloc() : memref<4294967296x4294967296xf64>
    memref.store %x, %a[%i, %i] : memref<4294967296x4294967296xf64>
  }
  return
}

// CHECK-LABEL: func @temporaries_share_a_buffer_only_if_their_lifetimes_do_not_meet(
// CHECK-NEXT:    %[[A:.+]] = memref.alloc()
// CHECK-NEXT:    %[[B:.+]] = memref.alloc()
// CHECK-NEXT:    scf.for
// CHECK-NEXT:      call @large(%[[A]])
// CHECK-NEXT:      call @both(%[[A]], %[[B]])
// CHECK-NEXT:      call @both(%[[B]], %[[A]])
func.func @temporaries_share_a_buffer_only_if_their_lifetimes_do_not_meet(%lo: index, %hi: index, %step: index) {
  scf.for %i = %lo to %hi step %step {
    %c = memref.alloc() : memref<1024xf64>
    %a = memref.alloc() : memref<1024xf64>
    %b = memref.alloc() : memref<1024xf64>
    func.call @large(%a) : (memref<1024xf64>) -> ()
    func.call @both(%a, %b) : (memref<1024xf64>, memref<1024xf64>) -> ()
    func.call @both(%b, %c) : (memref<1024xf64>, memref<1024xf64>) -> ()
  }
  return
}

// CHECK-LABEL: func @stack_slots_are_shared_too(
// CHECK-NEXT:    %[[A:.+]] = memref.alloca()
// CHECK-NEXT:    call @page(%[[A]])
// CHECK-NEXT:    call @page(%[[A]])
func.func @stack_slots_are_shared_too() {
  %a = memref.alloc() : memref<512xf64>
  func.call @page(%a) : (memref<512xf64>) -> ()
  %b = memref.alloc() : memref<512xf64>
  func.call @page(%b) : (memref<512xf64>) -> ()
  return
}

// CHECK-LABEL: func @carried_buffer_alternates_with_a_second(
// CHECK-NEXT:    %[[A:.+]] = memref.alloc()
// CHECK-NEXT:    %[[B:.+]] = memref.alloc()
// CHECK-NEXT:    scf.for {{.*}} iter_args(%[[OLD:.+]] = %
// CHECK-NEXT:      %[[HELD:.+]] = memref.extract_aligned_pointer_as_index %[[OLD]]
// CHECK-NEXT:      %[[FIRST:.+]] = memref.extract_aligned_pointer_as_index %[[A]]
// CHECK-NEXT:      %[[TAKEN:.+]] = arith.cmpi eq, %[[FIRST]], %[[HELD]]
// CHECK-NEXT:      %[[NEW:.+]] = arith.select %[[TAKEN]], %[[B]], %[[A]]
// CHECK-NEXT:      call @both(%[[OLD]], %[[NEW]])
// CHECK:         call @large
// CHECK-DAG:     memref.dealloc %[[A]] :
// CHECK-DAG:     memref.dealloc %[[B]] :
func.func @carried_buffer_alternates_with_a_second(%lo: index, %hi: index, %step: index, %x: memref<1024xf64>) {
  %last = scf.for %i = %lo to %hi step %step iter_args(%old = %x) -> memref<1024xf64> {
    %new = memref.alloc() : memref<1024xf64>
    func.call @both(%old, %new) : (memref<1024xf64>, memref<1024xf64>) -> ()
    scf.yield %new : memref<1024xf64>
  }
  func.call @large(%last) : (memref<1024xf64>) -> ()
  return
}

// CHECK-LABEL:   func @each_enclosing_loop_that_holds_a_buffer_adds_one(
// CHECK-COUNT-3:   memref.alloca()
// CHECK-NEXT:      scf.for
// CHECK-COUNT-2:   arith.select
// CHECK-NEXT:      call @small
func.func @each_enclosing_loop_that_holds_a_buffer_adds_one(%lo: index, %hi: index, %step: index, %x: memref<8xf64>) {
  scf.for %i = %lo to %hi step %step iter_args(%outer = %x) -> memref<8xf64> {
    %last = scf.for %j = %lo to %hi step %step iter_args(%inner = %outer) -> memref<8xf64> {
      %new = memref.alloc() : memref<8xf64>
      func.call @small(%new) : (memref<8xf64>) -> ()
      scf.yield %new : memref<8xf64>
    }
    func.call @small(%outer) : (memref<8xf64>) -> ()
    scf.yield %last : memref<8xf64>
  }
  return
}

// CHECK-LABEL: func @second_region_of_a_while_compares_its_own_arguments(
// CHECK:         } do {
// CHECK-NEXT:    ^bb0(%[[OLD:.+]]: memref<1024xf64>):
// CHECK-NEXT:      memref.extract_aligned_pointer_as_index %[[OLD]]
func.func @second_region_of_a_while_compares_its_own_arguments(%x: memref<1024xf64>) {
  scf.while (%state = %x) : (memref<1024xf64>) -> memref<1024xf64> {
    %more = func.call @more() : () -> i1
    scf.condition(%more) %state : memref<1024xf64>
  } do {
  ^bb0(%old: memref<1024xf64>):
    %new = memref.alloc() : memref<1024xf64>
    func.call @both(%old, %new) : (memref<1024xf64>, memref<1024xf64>) -> ()
    scf.yield %new : memref<1024xf64>
  }
  return
}

// The loop folds away, and leaves its undefined initial value to be compared.
// FOLDED-LABEL: func @undefined_holder_is_still_compared(
// FOLDED:         %[[NONE:.+]] = ub.poison
// FOLDED:         memref.extract_aligned_pointer_as_index %[[NONE]]
// FOLDED:         %[[NEW:.+]] = arith.select
// FOLDED:         call @base(%[[NEW]])
func.func @undefined_holder_is_still_compared() {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %none = ub.poison : memref<f64>
  scf.for %i = %zero to %one step %one iter_args(%old = %none) -> memref<f64> {
    %new = memref.alloc() : memref<f64>
    func.call @base(%new) : (memref<f64>) -> ()
    scf.yield %new : memref<f64>
  }
  return
}

// CHECK-LABEL: func @buffer_with_many_holders_is_swept(
// CHECK:           call @rt.sweep
// CHECK-NEXT:      memref.alloc()
func.func @buffer_with_many_holders_is_swept(%lo: index, %hi: index, %step: index, %x: memref<f64>) {
  scf.for %i = %lo to %hi step %step iter_args(%a = %x, %b = %x, %c = %x, %d = %x, %e = %x)
      -> (memref<f64>, memref<f64>, memref<f64>, memref<f64>, memref<f64>) {
    %new = memref.alloc() : memref<f64>
    scf.yield %new, %a, %b, %c, %d : memref<f64>, memref<f64>, memref<f64>, memref<f64>, memref<f64>
  }
  return
}

// CHECK-LABEL: func @invariant_size_counts_only_if_the_loop_runs(
// CHECK-SAME:    %[[LO:[^:]+]]: index, %[[HI:[^:]+]]: index, %{{[^:]+}}: index, %[[N:[^:]+]]: index
// CHECK-NEXT:    %[[RUNS:.+]] = arith.cmpi slt, %[[LO]], %[[HI]]
// CHECK:         %[[SIZE:.+]] = arith.select %[[RUNS]], %[[N]], %c0
// CHECK-NEXT:    memref.alloc(%[[SIZE]])
// CHECK-NEXT:    scf.for
func.func @invariant_size_counts_only_if_the_loop_runs(%lo: index, %hi: index, %step: index, %n: index) {
  scf.for %i = %lo to %hi step %step {
    %a = memref.alloc(%n) : memref<?xf64>
    func.call @dynamic(%a) : (memref<?xf64>) -> ()
  }
  return
}

// CHECK-LABEL: func @dynamic_size_stays_behind_a_check(
// CHECK:           call @rt.exit
// CHECK:           memref.alloc(
func.func @dynamic_size_stays_behind_a_check(%lo: index, %hi: index, %step: index, %n: index, %negative: i1, %site: i64) {
  scf.for %i = %lo to %hi step %step {
    scf.if %negative {
      func.call @rt.exit(%site) : (i64) -> ()
    }
    %a = memref.alloc(%n) : memref<?xf64>
    func.call @dynamic(%a) : (memref<?xf64>) -> ()
  }
  return
}

// CHECK-LABEL: func @changing_size_is_freed_within_the_trip(
// CHECK-NEXT:    scf.for
// CHECK-NEXT:      %[[A:.+]] = memref.alloc(
// CHECK-NEXT:      call @dynamic
// CHECK-NEXT:      memref.dealloc %[[A]]
func.func @changing_size_is_freed_within_the_trip(%lo: index, %hi: index, %step: index) {
  scf.for %i = %lo to %hi step %step {
    %a = memref.alloc(%i) : memref<?xf64>
    func.call @dynamic(%a) : (memref<?xf64>) -> ()
  }
  return
}

// The outer sweep frees what the inner loop's last trips left.
// CHECK-LABEL: func @carried_changing_size_is_swept_by_every_loop(
// CHECK-NEXT:    %[[OUTER:.+]] = call @rt.mark()
// CHECK-NEXT:    scf.for
// CHECK-NEXT:      call @rt.sweep{{.*}}(%[[OUTER]])
// CHECK-NEXT:      %[[INNER:.+]] = func.call @rt.mark()
// CHECK-NEXT:      scf.for {{.*}} iter_args(%[[OLD:.+]] = %
// CHECK-NEXT:        call @rt.sweep{{.*}}(%[[INNER]], %[[OLD]])
// CHECK-NOT:     dealloc
func.func @carried_changing_size_is_swept_by_every_loop(%lo: index, %hi: index, %step: index, %x: memref<?xf64>) {
  scf.for %i = %lo to %hi step %step {
    scf.for %j = %lo to %hi step %step iter_args(%old = %x) -> memref<?xf64> {
      %new = memref.alloc(%j) : memref<?xf64>
      scf.yield %new : memref<?xf64>
    }
  }
  return
}

// CHECK-LABEL: func @listed_buffer_is_new_on_every_trip(
// CHECK:         scf.for
// CHECK-NEXT:      call @rt.sweep
// CHECK-NEXT:      memref.alloc()
// CHECK-NOT:     dealloc
func.func @listed_buffer_is_new_on_every_trip(%lo: i64, %hi: i64, %step: i64, %list: i64) {
  scf.for %i = %lo to %hi step %step : i64 {
    %a = memref.alloc() : memref<8xf64>
    func.call @rt.list_set(%list, %i, %a) : (i64, i64, memref<8xf64>) -> ()
  }
  return
}

// CHECK-LABEL: func @parallel_body_keeps_its_own_stack(
// CHECK-NEXT:    scf.parallel
// CHECK-NEXT:      memref.alloca()
func.func @parallel_body_keeps_its_own_stack(%lo: index, %hi: index, %step: index) {
  scf.parallel (%i) = (%lo) to (%hi) step (%step) {
    %a = memref.alloca() : memref<8xf64>
    func.call @small(%a) : (memref<8xf64>) -> ()
  }
  return
}

func.func private @rt.tape(i64, i64) -> memref<f64>

// CHECK-LABEL: func @tape_is_freed_on_the_trip_that_made_it(
// CHECK:         scf.for
// CHECK-NEXT:      %[[TAPE:.+]] = func.call @rt.tape
// CHECK-NEXT:      call @base(%[[TAPE]])
// CHECK-NEXT:      memref.dealloc %[[TAPE]]
func.func @tape_is_freed_on_the_trip_that_made_it(%from: i64, %to: i64, %step: i64) {
  scf.for %i = %from to %to step %step : i64 {
    %tape = func.call @rt.tape(%step, %step) : (i64, i64) -> memref<f64>
    func.call @base(%tape) : (memref<f64>) -> ()
  }
  return
}

// RUN: refluent-opt %s --rf-prune-carried | FileCheck %s

func.func private @more(f64) -> i1

// CHECK-LABEL: func @invariant_is_seen_through_nested_loops(
// CHECK-SAME:    %[[X:[^:]+]]: f64
// CHECK-NEXT:    return %[[X]]
func.func @invariant_is_seen_through_nested_loops(%x: f64, %lo: i64, %hi: i64, %step: i64) -> f64 {
  %r = scf.for %i = %lo to %hi step %step iter_args(%a = %x) -> f64 : i64 {
    %s = scf.for %j = %lo to %hi step %step iter_args(%b = %a) -> f64 : i64 {
      scf.yield %b : f64
    }
    scf.yield %s : f64
  }
  return %r : f64
}

// CHECK-LABEL: func @inner_loop_drops_what_only_the_outer_changes(
// CHECK:         scf.while (%[[OLD:.+]] = %
// CHECK-NEXT:      scf.for %{{.+}} step %{{[^ ]+}} {{ *}}: i64 {
// CHECK-NEXT:        rf.host site 1{{ ?}}(%[[OLD]] : f64)
func.func @inner_loop_drops_what_only_the_outer_changes(%x: f64, %lo: i64, %hi: i64, %step: i64) {
  scf.while (%old = %x) : (f64) -> f64 {
    %same = scf.for %i = %lo to %hi step %step iter_args(%a = %old) -> f64 : i64 {
      rf.host site 1 (%a : f64)
      scf.yield %a : f64
    }
    %new = rf.unary neg %same : f64
    %more = func.call @more(%new) : (f64) -> i1
    scf.condition(%more) %new : f64
  } do {
  ^bb0(%next: f64):
    scf.yield %next : f64
  }
  return
}

// CHECK-LABEL: func @value_that_only_feeds_itself_is_dropped(
// CHECK-NEXT:    scf.while : () -> () {
// CHECK-NEXT:      rf.poll
// CHECK-NEXT:      scf.condition(%{{[^ ]+}}){{$}}
func.func @value_that_only_feeds_itself_is_dropped(%x: f64, %more: i1) {
  scf.while (%old = %x) : (f64) -> f64 {
    rf.poll
    %new = rf.unary neg %old : f64
    scf.condition(%more) %new : f64
  } do {
  ^bb0(%next: f64):
    scf.yield %next : f64
  }
  return
}

// CHECK-LABEL: func @swapped_values_are_not_invariant(
// CHECK-NEXT:    %[[R:.+]]:2 = scf.for
// CHECK:         return %[[R]]#0
func.func @swapped_values_are_not_invariant(%x: f64, %y: f64, %lo: i64, %hi: i64, %step: i64) -> f64 {
  %r:2 = scf.for %i = %lo to %hi step %step iter_args(%a = %x, %b = %y) -> (f64, f64) : i64 {
    scf.yield %b, %a : f64, f64
  }
  return %r#0 : f64
}

// CHECK-LABEL: func @undefined_equals_a_value_from_outside(
// CHECK-SAME:    %[[X:[^:]+]]: f64
// CHECK-NEXT:    return %[[X]]
func.func @undefined_equals_a_value_from_outside(%x: f64, %c: i1) -> f64 {
  %none = rf.undef : f64
  %r = scf.if %c -> f64 { scf.yield %x : f64 } else { scf.yield %none : f64 }
  return %r : f64
}

// CHECK-LABEL: func @undefined_does_not_equal_a_value_from_an_earlier_trip(
// CHECK:         scf.for {{.*}} iter_args(%[[OLD:.+]] = %
// CHECK-NEXT:      call @more(%[[OLD]])
func.func @undefined_does_not_equal_a_value_from_an_earlier_trip(%lo: i64, %hi: i64, %step: i64) {
  %none = rf.undef : f64
  scf.for %i = %lo to %hi step %step iter_args(%old = %none) -> f64 : i64 {
    func.call @more(%old) : (f64) -> i1
    %new = rf.cast %i : i64 to f64
    scf.yield %new : f64
  }
  return
}

// CHECK-LABEL: func @kernel_keeps_what_its_body_captures(
// CHECK-NEXT:    scf.for {{.*}} iter_args(%[[OLD:.+]] = %
// CHECK-NEXT:      linalg.generic
// CHECK:             linalg.yield %[[OLD]]
// CHECK:           arith.negf
func.func @kernel_keeps_what_its_body_captures(%x: f64, %out: memref<8xf64>, %lo: i64, %hi: i64, %step: i64) {
  scf.for %i = %lo to %hi step %step iter_args(%old = %x) -> f64 : i64 {
    linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]} outs(%out : memref<8xf64>) {
    ^bb0(%item: f64):
      linalg.yield %old : f64
    }
    %new = arith.negf %old : f64
    scf.yield %new : f64
  }
  return
}

// CHECK-LABEL: func @loop_in_a_kernel_keeps_what_it_carries(
// CHECK:         %[[LAST:.+]] = scf.for {{.*}} iter_args
// CHECK:         linalg.yield %[[LAST]]
func.func @loop_in_a_kernel_keeps_what_it_carries(%out: memref<8xf64>, %lo: i64, %hi: i64, %step: i64) {
  linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]} outs(%out : memref<8xf64>) {
  ^bb0(%item: f64):
    %last = scf.for %i = %lo to %hi step %step iter_args(%old = %item) -> f64 : i64 {
      %new = arith.negf %old : f64
      scf.yield %new : f64
    }
    linalg.yield %last : f64
  }
  return
}

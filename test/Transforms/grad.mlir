// RUN: refluent-opt %s --split-input-file --rf-grad --rf-prune-carried --cse | FileCheck %s \
// RUN:   --implicit-check-not=rf.grad --implicit-check-not=rf.linearize \
// RUN:   --implicit-check-not=rf.watch --implicit-check-not=rf.jvp

// CHECK-LABEL: func @cotangent_is_scaled_by_the_slope(
// CHECK-SAME:    %[[X:[^:]+]]: f64, %[[DY:[^:]+]]: f64
// CHECK:         %[[SLOPE:.+]] = rf.unary cos %[[X]]
// CHECK:         %[[DX:.+]] = rf.binary scale %[[DY]], %[[SLOPE]]
// CHECK:         return %[[DX]]
func.func @cotangent_is_scaled_by_the_slope(%x: f64, %dy: f64, %zero: f64) -> f64 {
  %v = rf.watch %x as 1 : f64
  %y = rf.unary sin %v : f64
  %d = rf.linearize(%y : f64) by [1]
  %dx = rf.grad %d(%dy : f64) or (%zero : f64) -> f64
  return %dx : f64
}

// -----

// CHECK-LABEL: func @detached_variable_gets_its_zero(
// CHECK-SAME:    %[[ZERO:[^:]+]]: f64)
// CHECK-NEXT:    return %[[ZERO]]
func.func @detached_variable_gets_its_zero(%x: f64, %dy: f64, %zero: f64) -> f64 {
  %v = rf.watch %x as 1 : f64
  %c = rf.detach %v : f64
  %y = rf.unary sin %c : f64
  %d = rf.linearize(%y : f64) by [1]
  %dx = rf.grad %d(%dy : f64) or (%zero : f64) -> f64
  return %dx : f64
}

// -----

// The state is carried, but the backward loop does not need it.
// CHECK-LABEL: func @linear_loop_stores_nothing(
// CHECK-NOT:     rf.alloc
// CHECK-NOT:     rf.tape
// CHECK:         scf.for
// CHECK:           rf.binary scale
func.func @linear_loop_stores_nothing(%x: tensor<64xf64>, %k: f64, %n: i64, %dy: tensor<64xf64>)
    -> tensor<64xf64> {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %v = rf.watch %x as 1 : tensor<64xf64>
  %y = scf.for %i = %c0 to %n step %c1 iter_args(%s = %v) -> tensor<64xf64> : i64 {
    %next = rf.binary mul %s, %k : tensor<64xf64>, f64
    scf.yield %next : tensor<64xf64>
  }
  %d = rf.linearize(%y : tensor<64xf64>) by [1]
  %dx = rf.grad %d(%dy : tensor<64xf64>) or (%dy : tensor<64xf64>) -> tensor<64xf64>
  return %dx : tensor<64xf64>
}

// -----

// Both slopes follow cheaply from one value, so a counted loop stores that one, in a plain array.
// CHECK-LABEL: func @counted_loop_stores_the_least(
// CHECK:         %[[ROWS:.+]] = rf.alloc(%{{.+}}) : !rf.ref<?xf64>
// CHECK-NOT:     rf.alloc
// CHECK:         scf.for %[[I:[^ ]+]] =
// CHECK:           %[[T:.+]] = rf.unary tanh
// CHECK:           rf.store %[[T]], %[[ROWS]][%[[I]]]
// CHECK:         scf.for
// CHECK-NOT:       rf.unary tanh
// CHECK:           rf.load %[[ROWS]]
func.func @counted_loop_stores_the_least(%x: f64, %n: i64, %dy: f64) -> f64 {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %v = rf.watch %x as 1 : f64
  %y = scf.for %i = %c0 to %n step %c1 iter_args(%s = %v) -> f64 : i64 {
    %t = rf.unary tanh %s : f64
    %next = rf.binary mul %t, %t : f64, f64
    scf.yield %next : f64
  }
  %d = rf.linearize(%y : f64) by [1]
  %dx = rf.grad %d(%dy : f64) or (%dy : f64) -> f64
  return %dx : f64
}

// -----

// CHECK-LABEL: func @open_loop_counts_its_trips_and_fills_a_tape(
// CHECK:         %[[TAPE:.+]] = rf.tape : !rf.ref<?xf64>
// CHECK:         %[[FORWARD:.+]]:2 = scf.while
// CHECK:           %[[ROW:.+]] = rf.slot %[[TAPE]]
// CHECK:           rf.store %{{.+}}, %[[ROW]][]
// CHECK:         scf.while (%{{.+}} = %[[FORWARD]]#1,
// CHECK:           rf.slot %[[TAPE]]
func.func @open_loop_counts_its_trips_and_fills_a_tape(%x: f64, %limit: f64, %dy: f64) -> (f64, f64) {
  %v = rf.watch %x as 1 : f64
  %y = scf.while (%s = %v) : (f64) -> f64 {
    %more = rf.compare lt %s, %limit : f64, f64
    scf.condition(%more) %s : f64
  } do {
  ^bb0(%s: f64):
    %next = rf.unary exp %s : f64
    scf.yield %next : f64
  }
  %d = rf.linearize(%y : f64) by [1]
  %dx = rf.grad %d(%dy : f64) or (%dy : f64) -> f64
  return %y, %dx : f64, f64
}

// -----

// CHECK-LABEL: func @element_write_takes_from_the_shadow_and_clears_it(
// CHECK-SAME:    %[[BUFFER:[^:]+]]: !rf.ref<1000xf64>, %{{[^:]+}}: f64, %[[I:[^:]+]]: i64, %[[J:[^:]+]]: i64
// CHECK:         rf.store %{{.+}}, %[[BUFFER]][%[[I]]]
// CHECK:         %[[SHADOW:.+]] = rf.ref
// CHECK:         rf.store %{{.+}}, %[[SHADOW]][%[[J]]]
// CHECK-NEXT:    %[[DX:.+]] = rf.load %[[SHADOW]][%[[I]]]
// CHECK-NEXT:    rf.store %cst, %[[SHADOW]][%[[I]]]
// CHECK-NEXT:    return %[[DX]]
func.func @element_write_takes_from_the_shadow_and_clears_it(
    %buffer: !rf.ref<1000xf64>, %x: f64, %i: i64, %j: i64, %dy: f64) -> f64 {
  %v = rf.watch %x as 1 : f64
  rf.store %v, %buffer[%i] : !rf.ref<1000xf64>
  %y = rf.load %buffer[%j] : !rf.ref<1000xf64>
  %d = rf.linearize(%y : f64) by [1]
  %dx = rf.grad %d(%dy : f64) or (%dy : f64) -> f64
  return %dx : f64
}

// -----

// CHECK-LABEL: func @forward_mode_carries_a_tangent_and_stores_nothing(
// CHECK-SAME:    %[[X:[^:]+]]: f64, %[[DX:[^:]+]]: f64
// CHECK-NOT:     rf.alloc
// CHECK:         %[[R:.+]]:2 = scf.for {{.*}} iter_args(%{{.+}} = %[[X]], %{{.+}} = %[[DX]])
// CHECK:         return %[[R]]#1
func.func @forward_mode_carries_a_tangent_and_stores_nothing(%x: f64, %dx: f64, %n: i64) -> f64 {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %v = rf.watch %x as 1 : f64
  %y = scf.for %i = %c0 to %n step %c1 iter_args(%s = %v) -> f64 : i64 {
    %next = rf.unary sin %s : f64
    scf.yield %next : f64
  }
  %dy = rf.jvp(%y : f64) by [1] along (%dx : f64) -> f64
  return %dy : f64
}

// -----

// CHECK-LABEL: func @custom_rule_runs_in_place_of_the_slope(
// CHECK-SAME:    %[[DY:[^:]+]]: f64)
// CHECK-NOT:     rf.unary cos
// CHECK:         %[[DX:.+]] = rf.unary neg %[[DY]]
// CHECK:         return %[[DX]]
func.func @custom_rule_runs_in_place_of_the_slope(%x: f64, %dy: f64) -> f64 {
  %v = rf.watch %x as 1 : f64
  %s = rf.unary sin %v : f64
  %y = rf.custom_vjp(%s : f64) of (%v : f64) -> (f64) {
  ^bb0(%cotangent: f64):
    %flipped = rf.unary neg %cotangent : f64
    rf.yield %flipped : f64
  }
  %d = rf.linearize(%y : f64) by [1]
  %dx = rf.grad %d(%dy : f64) or (%dy : f64) -> f64
  return %dx : f64
}

// -----

// The slope is the result of `exp`, which the backward loop computes again from its operand.
// CHECK-LABEL: func @checkpoint_stores_only_its_input(
// CHECK:         scf.for {{.*}} iter_args(%[[S:[^ ]+]] =
// CHECK-NEXT:      rf.store %[[S]]
// CHECK-NOT:       rf.store
// CHECK:         scf.for
// CHECK-COUNT-2:   rf.unary exp
func.func @checkpoint_stores_only_its_input(%x: f64, %n: i64, %dy: f64) -> f64 {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %v = rf.watch %x as 1 : f64
  %y = scf.for %i = %c0 to %n step %c1 iter_args(%s = %v) -> f64 : i64 {
    rf.checkpoint 2
    %a = rf.unary exp %s : f64
    %b = rf.unary exp %a : f64
    rf.checkpoint 2 end
    scf.yield %b : f64
  }
  %d = rf.linearize(%y : f64) by [1]
  %dx = rf.grad %d(%dy : f64) or (%dy : f64) -> f64
  return %dx : f64
}

// -----

// CHECK-LABEL: func @integers_have_cotangents_if_they_are_watched(
// CHECK-SAME:    %[[K:[^:]+]]: i32, %[[DY:[^:]+]]: i32)
// CHECK:         %[[DX:.+]] = rf.binary mul %[[DY]], %[[K]]
// CHECK:         return %[[DX]]
func.func @integers_have_cotangents_if_they_are_watched(%x: i32, %k: i32, %dy: i32) -> i32 {
  %v = rf.watch %x as 1 : i32
  %y = rf.binary mul %v, %k : i32, i32
  %d = rf.linearize(%y : i32) by [1]
  %dx = rf.grad %d(%dy : i32) or (%dy : i32) -> i32
  return %dx : i32
}

// RUN: refluent-opt %s --rf-lower-exits | FileCheck %s --implicit-check-not='rf.{{if|scope|loop|for|yield|break|continue|raise}}'

// CHECK-LABEL: func @plain_branch_needs_no_code(
// CHECK-SAME:    %[[C:[^:]+]]: i1, %[[X:[^:]+]]: f64, %[[Y:[^:]+]]: f64
// CHECK-NEXT:    %[[R:.+]] = scf.if %[[C]] -> (f64) {
// CHECK-NEXT:      scf.yield %[[X]]
// CHECK:           scf.yield %[[Y]]
// CHECK:         return %[[R]]
func.func @plain_branch_needs_no_code(%c: i1, %x: f64, %y: f64) -> f64 {
  %r = rf.if %c -> (f64) { rf.yield %x : f64 } else { rf.yield %y : f64 }
  return %r : f64
}

// CHECK-LABEL: func @code_after_an_early_return_joins_the_other_side(
// CHECK-SAME:    %[[C:[^:]+]]: i1, %[[X:[^:]+]]: f64
// CHECK-NEXT:    %[[R:.+]] = scf.if %[[C]] -> (f64) {
// CHECK-NEXT:      scf.yield %[[X]]
// CHECK-NEXT:    } else {
// CHECK-NEXT:      %[[Y:.+]] = rf.unary neg
// CHECK-NEXT:      scf.yield %[[Y]]
// CHECK:         return %[[R]]
func.func @code_after_an_early_return_joins_the_other_side(%c: i1, %x: f64) -> f64 {
  %r = rf.scope 0 -> (f64) {
    rf.if %c { rf.break 0 (%x : f64) } else { rf.yield }
    %y = rf.unary neg %x : f64
    rf.break 0 (%y : f64)
  }
  return %r : f64
}

// CHECK-LABEL: func @code_after_a_nested_exit_runs_under_a_test(
// CHECK:         %[[CODE:.+]] = scf.if %{{.+}} -> (i32)
// CHECK:         %[[STAYED:.+]] = arith.cmpi eq, %[[CODE]]
// CHECK-NEXT:    scf.if %[[STAYED]] {
// CHECK-NEXT:      rf.host site 1
func.func @code_after_a_nested_exit_runs_under_a_test(%c: i1, %d: i1) {
  rf.scope 0 {
    rf.if %c {
      rf.if %d { rf.break 0 } else { rf.yield }
      rf.yield
    } else {
      rf.yield
    }
    rf.host site 1
    rf.break 0
  }
  return
}

// CHECK-LABEL: func @while_loop_tests_its_own_condition(
// CHECK:         %[[R:.+]]:2 = scf.while (%[[OLD:.+]] = %
// CHECK-NEXT:      rf.poll
// CHECK-NEXT:      %[[MORE:.+]] = rf.compare lt %[[OLD]]
// CHECK:           %[[NEW:.+]] = scf.if %[[MORE]]
// CHECK:           scf.condition(%[[MORE]]) %[[NEW]], %[[OLD]]
// CHECK:         return %[[R]]#1
func.func @while_loop_tests_its_own_condition(%x: f64, %limit: f64) -> f64 {
  %r = rf.scope 0 -> (f64) {
    rf.loop 1 (%x : f64) {
    ^bb0(%old: f64):
      %more = rf.compare lt %old, %limit : f64, f64
      rf.if %more { rf.yield } else { rf.break 0 (%old : f64) }
      %new = rf.binary add %old, %old : f64, f64
      rf.continue 1 (%new : f64)
    }
    rf.raise site 1
  }
  return %r : f64
}

// CHECK-LABEL: func @continue_keeps_a_loop_counted(
// CHECK:         %[[R:.+]] = scf.for
// CHECK:         return %[[R]]
func.func @continue_keeps_a_loop_counted(%n: i64, %c: i1, %x: f64) -> f64 {
  %r = rf.for 0 count %n (%x : f64) -> (f64) {
  ^bb0(%i: i64, %old: f64):
    rf.if %c { rf.continue 0 (%old : f64) } else { rf.yield }
    %new = rf.unary neg %old : f64
    rf.continue 0 (%new : f64)
  }
  return %r : f64
}

// CHECK-LABEL: func @break_makes_a_counted_loop_test_its_counter(
// CHECK-SAME:    %[[N:[^:]+]]: i64
// CHECK:         %[[R:.+]]:{{.}} = scf.while (%[[I:.+]] = %c0_i64)
// CHECK:           %[[MORE:.+]] = arith.cmpi slt, %[[I]], %[[N]]
// CHECK:           scf.if %[[MORE]]
// CHECK:         %[[FINISHED:.+]] = arith.cmpi eq, %[[R]]#1
// CHECK-NEXT:    scf.if %[[FINISHED]]
// CHECK-NEXT:      rf.host site 1
func.func @break_makes_a_counted_loop_test_its_counter(%n: i64, %wanted: i64) -> i64 {
  %r = rf.scope 0 -> (i64) {
    rf.for 1 count %n {
    ^bb0(%i: i64):
      %found = rf.compare eq %i, %wanted : i64, i64
      rf.if %found { rf.break 0 (%i : i64) } else { rf.yield }
      rf.continue 1
    }
    rf.host site 1
    rf.break 0 (%n : i64)
  }
  return %r : i64
}

// CHECK-LABEL: func @raise_costs_the_other_path_nothing(
// CHECK-SAME:    %[[C:[^:]+]]: i1, %[[X:[^:]+]]: f64
// CHECK-NEXT:    scf.if %[[C]] {
// CHECK:           rf.check %false site 3{{ ?}}(%[[X]] : f64)
// CHECK:         return %[[X]]
func.func @raise_costs_the_other_path_nothing(%c: i1, %x: f64) -> f64 {
  %r = rf.if %c -> (f64) { rf.raise site 3 (%x : f64) } else { rf.yield %x : f64 }
  return %r : f64
}

// CHECK-LABEL: func @function_may_end_by_raising(
// CHECK:         rf.check %false site 1
// CHECK-NEXT:    %[[NONE:.+]] = rf.undef : f64
// CHECK-NEXT:    return %[[NONE]]
func.func @function_may_end_by_raising() -> f64 {
  rf.raise site 1
}

// CHECK-LABEL: func @code_after_a_scope_that_nothing_breaks_to_is_dropped(
// CHECK-SAME:    %[[X:[^:]+]]: f64
// CHECK-NOT:     rf.host
// CHECK:         return %[[X]]
func.func @code_after_a_scope_that_nothing_breaks_to_is_dropped(%x: f64) -> f64 {
  %r = rf.scope 0 -> (f64) {
    %never = rf.scope 1 -> (f64) { rf.break 0 (%x : f64) }
    rf.host site 1 (%never : f64)
    rf.break 0 (%never : f64)
  }
  return %r : f64
}

// CHECK-LABEL: func @endless_loop_stays(
// CHECK:         scf.while
// CHECK-NEXT:      rf.poll
// CHECK:           scf.condition(%true)
func.func @endless_loop_stays() {
  rf.loop 0 { rf.continue 0 }
  return
}

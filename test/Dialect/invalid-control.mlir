// RUN: refluent-opt %s -split-input-file -verify-diagnostics

func.func @loop_without_its_argument(%s: f64) {
  // expected-error @below {{needs a region whose arguments are ('f64')}}
  rf.loop 0(%s : f64) {
    rf.raise site 1
  }
  return
}

// -----

func.func @region_with_a_foreign_terminator() {
  // expected-error @below {{needs regions that end with a terminator of the rf dialect}}
  rf.scope 0 {
    llvm.unreachable
  }
  return
}

// -----

func.func @counted_loop_without_its_result(%n: i64, %s: f64) {
  // expected-error @below {{must have a result for each carried value}}
  rf.for 0 count %n(%s : f64) {
  ^bb0(%i: i64, %old: f64):
    rf.raise site 1
  }
  return
}

// -----

func.func @yield_of_too_little(%c: i1) {
  %0 = rf.if %c -> (f64) {
    // expected-error @below {{must pass ('f64')}}
    rf.yield
  } else {
    rf.raise site 1
  }
  return
}

// -----

func.func @yield_from_a_scope() {
  rf.scope 0 {
    // expected-error @below {{expects parent op to be one of 'rf.if, rf.custom_vjp'}}
    rf.yield
  }
  return
}

// -----

func.func @break_to_a_loop() {
  rf.loop 0 {
    // expected-error @below {{is not inside a scope with its label}}
    rf.break 0
  }
  return
}

// -----

func.func @break_with_too_much(%s: f64) {
  rf.scope 0 {
    // expected-error @below {{must pass ()}}
    rf.break 0(%s : f64)
  }
  return
}

// -----

func.func @break_across_another_dialect() {
  rf.scope 0 {
    scf.execute_region {
      // expected-error @below {{is not inside a scope with its label}}
      rf.break 0
    }
    rf.break 0
  }
  return
}

// -----

func.func @continue_to_a_scope() {
  rf.scope 0 {
    // expected-error @below {{is not inside a loop with its label}}
    rf.continue 0
  }
  return
}

// -----

func.func @continue_with_the_counter(%n: i64) {
  rf.for 0 count %n {
  ^bb0(%i: i64):
    // expected-error @below {{must pass ()}}
    rf.continue 0(%i : i64)
  }
  return
}

// -----

func.func @failure_at_the_site_of_a_return(%c: i1) {
  // expected-error @below {{whose value is positive}}
  rf.check %c site 0
  return
}

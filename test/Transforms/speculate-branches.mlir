// RUN: refluent-opt %s --rf-speculate-branches | FileCheck %s

// CHECK-LABEL: func @cheap_branch_becomes_a_select(
// CHECK-SAME:    %[[C:[^:]+]]: i1, %[[X:[^:]+]]: f64
// CHECK-NEXT:    %[[Y:.+]] = rf.unary neg %[[X]]
// CHECK-NEXT:    %[[R:.+]] = arith.select %[[C]], %[[Y]], %[[X]]
// CHECK-NEXT:    return %[[R]]
func.func @cheap_branch_becomes_a_select(%c: i1, %x: f64) -> f64 {
  %r = scf.if %c -> f64 {
    %y = rf.unary neg %x : f64
    scf.yield %y : f64
  } else {
    scf.yield %x : f64
  }
  return %r : f64
}

// CHECK-LABEL: func @costly_op_on_both_sides_is_computed_once(
// CHECK-NEXT:    %[[Y:.+]] = rf.unary exp
// CHECK-NEXT:    return %[[Y]]
func.func @costly_op_on_both_sides_is_computed_once(%c: i1, %x: f64) -> f64 {
  %r = scf.if %c -> f64 {
    %y = rf.unary exp %x : f64
    scf.yield %y : f64
  } else {
    %y = rf.unary exp %x : f64
    scf.yield %y : f64
  }
  return %r : f64
}

// CHECK-LABEL: func @costly_ops_that_differ_stay_apart(
// CHECK-NEXT:    scf.if
// CHECK-NEXT:      rf.unary exp
// CHECK:           rf.unary log
func.func @costly_ops_that_differ_stay_apart(%c: i1, %x: f64) -> f64 {
  %r = scf.if %c -> f64 {
    %y = rf.unary exp %x : f64
    scf.yield %y : f64
  } else {
    %y = rf.unary log %x : f64
    scf.yield %y : f64
  }
  return %r : f64
}

// CHECK-LABEL: func @element_stays_behind_its_guard(
// CHECK-NEXT:    scf.if
// CHECK-NEXT:      rf.extract
func.func @element_stays_behind_its_guard(%inside: i1, %x: tensor<8xf64>, %i: i64, %otherwise: f64) -> f64 {
  %r = scf.if %inside -> f64 {
    %item = rf.extract %x[%i] : tensor<8xf64>
    scf.yield %item : f64
  } else {
    scf.yield %otherwise : f64
  }
  return %r : f64
}

// CHECK-LABEL: func @check_stays_in_its_branch(
// CHECK-NEXT:    scf.if
// CHECK-NEXT:      rf.check
func.func @check_stays_in_its_branch(%c: i1, %holds: i1) {
  scf.if %c {
    rf.check %holds site 1
  } else {
  }
  return
}

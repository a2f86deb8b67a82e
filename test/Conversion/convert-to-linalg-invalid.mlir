// RUN: refluent-opt %s --rf-convert-to-linalg --split-input-file --verify-diagnostics

func.func @unknown_routine(%x: tensor<4xf64>) -> tensor<4xf64> {
  // expected-error @+1 {{names `shuffle`, which the runtime does not have}}
  %y = rf.routine "shuffle"(%x) : (tensor<4xf64>) -> tensor<4xf64>
  return %y : tensor<4xf64>
}

// -----

func.func @exits_not_lowered() {
  // expected-error @+1 {{is not part of the core stage}}
  rf.scope 0 {
    rf.break 0
  }
  return
}

// -----

// expected-error @+1 {{needs `rf.strides` to be an array<i64> with one per dimension}}
func.func @too_few_strides(%x: !rf.ref<4x4xf64> {rf.strides = array<i64: 1>}) {
  return
}

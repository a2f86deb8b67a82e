// RUN: refluent-opt %s --rf-verify-stage --split-input-file --verify-diagnostics

// Refs and early exits belong to the first stage.
module attributes {rf.stage = "rf"} {
  func.func @exits(%x: !rf.ref<4xf64>) {
    rf.scope 0 {
      rf.break 0
    }
    return
  }
}

// -----

module attributes {rf.stage = "core"} {
  func.func @exits() {
    // expected-error @+1 {{'rf.scope' is not allowed at the core stage}}
    rf.scope 0 {
      // expected-error @+1 {{'rf.break' is not allowed at the core stage}}
      rf.break 0
    }
    return
  }
}

// -----

module attributes {rf.stage = "linalg"} {
  func.func @tensor() {
    // expected-error @+1 {{a tensor is left at the linalg stage}}
    %zeros = arith.constant dense<0.0> : tensor<4xf64>
    return
  }
}

// -----

module attributes {rf.stage = "buffers"} {
  func.func @allocations(%zero: index, %n: index, %one: index) {
    %outside = memref.alloc() : memref<4xf64>
    scf.parallel (%i) = (%zero) to (%n) step (%one) {
      // expected-error @+1 {{a parallel loop may not allocate}}
      %inside = memref.alloc() : memref<4xf64>
    }
    return
  }
}

// -----

module attributes {rf.stage = "llvm"} {
  llvm.func @cast(%n: i64) {
    // expected-error @+1 {{a cast between dialects is left at the llvm stage}}
    %index = builtin.unrealized_conversion_cast %n : i64 to index
    llvm.return
  }
}

// -----

// expected-error @+1 {{the module names no stage}}
module {}

// -----

// expected-error @+1 {{the module names no stage}}
module attributes {rf.stage = []} {}

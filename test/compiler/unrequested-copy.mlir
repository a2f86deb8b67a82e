// RUN: refluent-opt %s --split-input-file --verify-diagnostics --rf-promote-refs --canonicalize \
// RUN:   --rf-convert-to-linalg --rf-fuse-kernels --rf-verify-stage

// One element is wanted, but reading it after the write would copy all thousand on every trip.
module attributes {rf.stage = "linalg"} {
  func.func @late_use_of_an_early_read(%x: !rf.ref<1000xf64>, %n: i64, %v: f64) {
    %c0 = arith.constant 0 : i64
    %c1 = arith.constant 1 : i64
    scf.for %i = %c0 to %n step %c1 : i64 {
      // expected-error @below {{a loop copies a whole array, which the program did not ask for}}
      %old = rf.read %x : !rf.ref<1000xf64>
      rf.store %v, %x[%i] : !rf.ref<1000xf64>
      %item = rf.extract %old[%i] : tensor<1000xf64>
      rf.store %item, %x[%c0] : !rf.ref<1000xf64>
    }
    return
  }
}

// -----

// The same with `old = x.copy()`, which is the program's own choice.
module attributes {rf.stage = "linalg"} {
  func.func @copy_that_was_asked_for(%x: !rf.ref<1000xf64>, %n: i64, %v: f64) {
    %c0 = arith.constant 0 : i64
    %c1 = arith.constant 1 : i64
    scf.for %i = %c0 to %n step %c1 : i64 {
      %value = rf.read %x : !rf.ref<1000xf64>
      %old = rf.ref %value : tensor<1000xf64> to !rf.ref<1000xf64>
      rf.store %v, %x[%i] : !rf.ref<1000xf64>
      %item = rf.load %old[%i] : !rf.ref<1000xf64>
      rf.store %item, %x[%c0] : !rf.ref<1000xf64>
    }
    return
  }
}

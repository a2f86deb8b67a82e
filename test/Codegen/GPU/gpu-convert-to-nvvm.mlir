// RUN: refluent-opt %s --rf-gpu-convert-to-nvvm | FileCheck %s

// CHECK-NOT: @leave
gpu.module @kernels {
  llvm.func @leave()
  llvm.func @landing()

  // CHECK-LABEL: llvm.func @square_root_is_an_instruction(
  // CHECK-SAME:    nvvm.kernel, nvvm.maxntid = array<i32: 64, 1, 1>
  // CHECK:         llvm.intr.sqrt
  gpu.func @square_root_is_an_instruction(%x: f32, %out: !llvm.ptr) kernel
      attributes {known_block_size = array<i32: 64, 1, 1>} {
    %y = math.sqrt %x : f32
    llvm.store %y, %out : f32, !llvm.ptr
    gpu.return
  }

  // CHECK-LABEL: llvm.func @maximum_keeps_nan(
  // CHECK:         llvm.fcmp "uno"
  gpu.func @maximum_keeps_nan(%x: f32, %y: f32, %out: !llvm.ptr) kernel {
    %z = arith.maximumf %x, %y : f32
    llvm.store %z, %out : f32, !llvm.ptr
    gpu.return
  }

  // CHECK-LABEL: llvm.func @leaving_returns(
  // CHECK-NEXT:    llvm.cond_br %{{.+}}, ^[[FAILED:.+]], ^
  // CHECK-NEXT:  ^[[FAILED]]:
  // CHECK-NEXT:    llvm.return
  gpu.func @leaving_returns(%fails: i1) kernel {
    scf.if %fails {
      llvm.call @leave() : () -> ()
    }
    gpu.barrier
    gpu.return
  }

  // CHECK-LABEL: llvm.func @leader_still_reaches_the_barrier(
  // CHECK-NOT:     llvm.return
  // CHECK:         nvvm.barrier0
  gpu.func @leader_still_reaches_the_barrier(%fails: i1) kernel {
    scf.if %fails {
      llvm.call @leave() {rf.section = 1} : () -> ()
    }
    llvm.call @landing() {rf.section = 1} : () -> ()
    gpu.barrier
    gpu.return
  }
}

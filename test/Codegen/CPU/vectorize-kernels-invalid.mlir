// RUN: refluent-opt %s --rf-vectorize-kernels --split-input-file --verify-diagnostics

func.func @shifted_map(%x: memref<9xf32>, %y: memref<8xf32>) {
  // expected-error @below {{must index each dimension by one loop or by 0}}
  linalg.generic {indexing_maps = [affine_map<(i) -> (i + 1)>, affine_map<(i) -> (i)>],
                  iterator_types = ["parallel"]}
      ins(%x : memref<9xf32>) outs(%y : memref<8xf32>) {
  ^bb0(%a: f32, %out: f32):
    linalg.yield %a : f32
  }
  return
}

// -----

func.func @tensor_operand(%x: tensor<8xf32>) -> tensor<8xf32> {
  // expected-error @below {{must have only memrefs as operands}}
  %y = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      outs(%x : tensor<8xf32>) {
  ^bb0(%out: f32):
    linalg.yield %out : f32
  } -> tensor<8xf32>
  return %y : tensor<8xf32>
}

// -----

func.func @store_in_body(%x: memref<8xf32>, %last: memref<f32>) {
  linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      outs(%x : memref<8xf32>) {
  ^bb0(%out: f32):
    // expected-error @below {{a kernel acts only through its outputs}}
    memref.store %out, %last[] : memref<f32>
    linalg.yield %out : f32
  }
  return
}

// RUN: refluent-opt %s -split-input-file -verify-diagnostics

func.func @slice_of_too_few_dimensions(%m: tensor<2x3xf64>) {
  // expected-error @below {{needs a start, a size and a step for each dimension}}
  %0 = rf.slice %m[0] [2] [1] : tensor<2x3xf64> to tensor<2xf64>
  return
}

// -----

func.func @slice_drops_a_missing_dimension(%x: tensor<8xf64>) {
  // expected-error @below {{drops a dimension that it does not have}}
  %0 = rf.slice %x[0] [1] [1] drop [1] : tensor<8xf64> to tensor<f64>
  return
}

// -----

func.func @slice_drops_a_long_dimension(%x: tensor<8xf64>) {
  // expected-error @below {{can drop only dimensions of size 1}}
  %0 = rf.slice %x[0] [2] [1] drop [0] : tensor<8xf64> to tensor<f64>
  return
}

// -----

func.func @slice_of_another_shape(%x: tensor<8xf64>) {
  // expected-error @below {{has sizes that differ from its result's shape}}
  %0 = rf.slice %x[0] [2] [1] : tensor<8xf64> to tensor<8xf64>
  return
}

// -----

func.func @view_turns_a_tensor_into_a_ref(%x: tensor<8xf64>) {
  // expected-error @below {{gives a ref exactly when it is given one}}
  %0 = rf.reshape %x : tensor<8xf64> to !rf.ref<8xf64>
  return
}

// -----

func.func @view_changes_the_element(%x: tensor<8xf64>) {
  // expected-error @below {{cannot change the element type}}
  %0 = rf.reshape %x : tensor<8xf64> to tensor<8xi64>
  return
}

// -----

func.func @transpose_repeats_a_dimension(%m: tensor<2x3xf64>) {
  // expected-error @below {{needs a permutation}}
  %0 = rf.transpose %m [0, 0] : tensor<2x3xf64>
  return
}

// -----

func.func @broadcast_to_a_missing_dimension(%x: tensor<8xf64>) {
  // expected-error @below {{needs a distinct result dimension}}
  %0 = rf.broadcast %x [1] : tensor<8xf64> to tensor<8xf64>
  return
}

// -----

func.func @broadcast_of_a_long_dimension(%x: tensor<8xf64>) {
  // expected-error @below {{cannot stretch 8 to 3}}
  %0 = rf.broadcast %x [1] : tensor<8xf64> to tensor<2x3xf64>
  return
}

// -----

func.func @broadcast_without_its_size(%s: f64) {
  // expected-error @below {{needs 1 dynamic sizes, not 0}}
  %0 = rf.broadcast %s [] : f64 to tensor<?xf64>
  return
}

// -----

func.func @reshape_loses_elements(%x: tensor<8xf64>) {
  // expected-error @below {{cannot change the number of elements}}
  %0 = rf.reshape %x : tensor<8xf64> to tensor<2x3xf64>
  return
}

// -----

func.func @reshape_without_its_size(%x: tensor<8xf64>) {
  // expected-error @below {{needs 1 dynamic sizes, not 0}}
  %0 = rf.reshape %x : tensor<8xf64> to tensor<?xf64>
  return
}

// -----

func.func @diagonal_of_an_oblong(%m: tensor<2x3xf64>) {
  // expected-error @below {{needs two last dimensions of one size}}
  %0 = rf.diagonal %m : tensor<2x3xf64>
  return
}

// -----

func.func @reinterpret_changes_the_shape(%x: tensor<8xf64>) {
  // expected-error @below {{cannot change the shape}}
  %0 = rf.reinterpret %x part 0 : tensor<8xf64> to tensor<16xf32>
  return
}

// -----

func.func @reinterpret_as_a_wider_type(%x: tensor<8xf64>) {
  // expected-error @below {{takes a part that lies outside the element}}
  %0 = rf.reinterpret %x part 0 : tensor<8xf64> to tensor<8xcomplex<f64>>
  return
}

// -----

func.func @size_of_a_missing_dimension(%x: tensor<8xf64>) {
  // expected-error @below {{names a dimension that the array does not have}}
  %0 = rf.dim %x, 1 : tensor<8xf64>
  return
}

// RUN: refluent-opt %s -split-input-file -verify-diagnostics

// expected-error @below {{a ref cannot hold 'index'}}
func.func private @ref_of_a_type_without_a_dtype(!rf.ref<8xindex>)

// -----

func.func @ref_of_another_shape(%s: f64) {
  // expected-error @below {{needs a value of the ref's shape and element type}}
  %0 = rf.ref %s : f64 to !rf.ref<8xf64>
  return
}

// -----

func.func @alloc_with_a_needless_size(%i: i64) {
  // expected-error @below {{needs 0 dynamic sizes, not 1}}
  %0 = rf.alloc(%i) : !rf.ref<8xf64>
  return
}

// -----

func.func @read_of_a_tensor(%x: tensor<8xf64>) {
  // expected-error @below {{needs a ref}}
  %0 = rf.read %x : tensor<8xf64>
  return
}

// -----

func.func @write_of_another_shape(%m: tensor<2x3xf64>, %a: !rf.ref<8xf64>) {
  // expected-error @below {{cannot write}}
  rf.write %m, %a : tensor<2x3xf64>, !rf.ref<8xf64>
  return
}

// -----

func.func @load_without_an_index(%a: !rf.ref<8xf64>) {
  // expected-error @below {{needs one index for each dimension}}
  %0 = rf.load %a[] : !rf.ref<8xf64>
  return
}

// -----

func.func @store_without_an_index(%s: f64, %a: !rf.ref<8xf64>) {
  // expected-error @below {{needs one index for each dimension}}
  rf.store %s, %a[] : !rf.ref<8xf64>
  return
}

// -----

func.func @scatter_of_another_shape(%x: tensor<8xf64>, %a: !rf.ref<8xf64>, %at: tensor<2xi64>) {
  // expected-error @below {{needs a value of 'tensor<2xf64>'}}
  rf.scatter %x, %a[%at] : tensor<8xf64>, !rf.ref<8xf64>, tensor<2xi64>
  return
}

// -----

func.func @bitwise_scatter_of_floats(%x: tensor<2xf64>, %a: !rf.ref<8xf64>, %at: tensor<2xi64>) {
  // expected-error @below {{cannot combine these elements that way}}
  rf.scatter by bit_or %x, %a[%at] : tensor<2xf64>, !rf.ref<8xf64>, tensor<2xi64>
  return
}

// RUN: refluent-opt %s --rf-lower-math | FileCheck %s --implicit-check-not=hypotf.v8
// RUN: refluent-opt %s --rf-lower-math=isa=sse2 | FileCheck %s --check-prefix=SSE2
// RUN: not refluent-opt %s --rf-lower-math=isa=mmx 2>&1 | FileCheck %s --check-prefix=UNKNOWN

// UNKNOWN: unknown isa 'mmx'; expected one of sse2, avx2, avx512f, advsimd

func.func private @hypotf.v8(vector<8xf32>, vector<8xf32>) -> vector<8xf32>

// CHECK-LABEL: func @scalar_calls_the_c_library(
// CHECK-NEXT:    call @exp(
func.func @scalar_calls_the_c_library(%x: f64) -> f64 {
  %y = math.exp %x : f64
  return %y : f64
}

// CHECK-LABEL: func @vector_exp_is_inline_where_there_is_fma(
// CHECK-NOT:     call
// CHECK:         math.fma
// CHECK-NOT:     call
// CHECK:         return
// SSE2-LABEL:  func @vector_exp_is_inline_where_there_is_fma(
// SSE2:          call @Sleef_expf4_u10sse2(
func.func @vector_exp_is_inline_where_there_is_fma(%x: vector<8xf32>) -> vector<8xf32> {
  %y = math.exp %x : vector<8xf32>
  return %y : vector<8xf32>
}

// CHECK-LABEL: func @wide_vector_is_split_into_registers(
// CHECK-COUNT-2: call @Sleef_atand4_u10avx2(
func.func @wide_vector_is_split_into_registers(%x: vector<8xf64>) -> vector<8xf64> {
  %y = math.atan %x : vector<8xf64>
  return %y : vector<8xf64>
}

// CHECK-LABEL: func @vector_form_of_a_library_call_goes_to_sleef(
// CHECK-NEXT:    call @Sleef_hypotf8_u05avx2(
func.func @vector_form_of_a_library_call_goes_to_sleef(%x: vector<8xf32>) -> vector<8xf32> {
  %y = call @hypotf.v8(%x, %x) : (vector<8xf32>, vector<8xf32>) -> vector<8xf32>
  return %y : vector<8xf32>
}

// CHECK-LABEL: func @lanes_that_sleef_overflows_on_use_the_c_library(
// CHECK:         call @Sleef_sinhd4_u10avx2(
// CHECK:         scf.if
// CHECK:         call @sinh(
func.func @lanes_that_sleef_overflows_on_use_the_c_library(%x: vector<4xf64>) -> vector<4xf64> {
  %y = math.sinh %x : vector<4xf64>
  return %y : vector<4xf64>
}

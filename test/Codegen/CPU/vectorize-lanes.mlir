// RUN: refluent-opt %s --split-input-file --rf-outline-lanes --rf-vectorize-lanes=registers=1 \
// RUN:   | FileCheck %s
// RUN: refluent-opt %s --split-input-file --rf-outline-lanes --rf-vectorize-lanes \
// RUN:   | FileCheck %s --check-prefix=CHOSEN

// CHECK-LABEL: func @neighbours_are_loaded_together_and_the_last_group_is_masked(
// CHECK:       func private @lanes(%[[BEGIN:.+]]: i64, %[[END:.+]]: i64, {{.*}} {rf.lanes = 4 : i64
// CHECK:         scf.for %{{.+}} = %[[BEGIN]] to %[[END]] step %c4_i64
// CHECK:           %[[PRESENT:.+]] = arith.cmpi slt, {{.*}} : vector<4xi64>
// CHECK:           %[[X:.+]] = vector.maskedload %{{.+}}, %[[PRESENT]],
// CHECK:           %[[Y:.+]] = math.sqrt %[[X]] : vector<4xf64>
// CHECK:           vector.maskedstore %{{.+}}, %[[PRESENT]], %[[Y]]
// CHECK-NOT:     scf.for
// CHOSEN-LABEL: func @neighbours_are_loaded_together_and_the_last_group_is_masked(
func.func @neighbours_are_loaded_together_and_the_last_group_is_masked(%x: memref<?xf64>, %n: i64) {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  scf.for %lane = %c0 to %n step %c1 : i64 {
    %i = arith.index_cast %lane : i64 to index
    %v = memref.load %x[%i] : memref<?xf64>
    %root = math.sqrt %v : f64
    memref.store %root, %x[%i] : memref<?xf64>
  } {rf.lanes}
  return
}

// -----

// CHECK-LABEL: func @a_loop_blends_only_its_results_and_keeps_its_counter_scalar(
// CHECK:         scf.while (%[[X:.+]] = %{{.+}}, %[[K:.+]] = %{{.+}}, %[[ACTIVE:.+]] = %{{.+}}, %[[OLD:.+]] = %{{.+}}) :
// CHECK-SAME:        (vector<4xf64>, i64, vector<4xi1>, vector<4xi64>)
// CHECK-NOT:       arith.select {{.*}} vector<4xf64>
// CHECK:           arith.addi %[[K]], %{{.+}} : i64
// CHECK-NOT:       arith.select {{.*}} vector<4xf64>
// CHECK:           %[[STAYING:.+]] = arith.select %[[ACTIVE]], {{.*}} vector<4xi1>, vector<4xi1>
// CHECK:           arith.select %[[ACTIVE]], %{{.+}}, %[[OLD]]
// CHECK:           %[[ANY:.+]] = vector.reduction <or>, %[[STAYING]]
// CHECK:           scf.condition(%[[ANY]])
// CHOSEN-LABEL: func @a_loop_blends_only_its_results_and_keeps_its_counter_scalar(
// CHOSEN:         rf.lanes = 8
func.func @a_loop_blends_only_its_results_and_keeps_its_counter_scalar(
    %x: memref<?xf64>, %out: memref<?xi64>, %limit: f64, %n: i64) {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  scf.for %lane = %c0 to %n step %c1 : i64 {
    %i = arith.index_cast %lane : i64 to index
    %first = memref.load %x[%i] : memref<?xf64>
    %last:3 = scf.while (%v = %first, %k = %c0) : (f64, i64) -> (f64, i64, i64) {
      %small = arith.cmpf olt, %v, %limit : f64
      %next:2 = scf.if %small -> (f64, i64) {
        %square = arith.mulf %v, %v : f64
        %more = arith.addi %k, %c1 : i64
        scf.yield %square, %more : f64, i64
      } else {
        scf.yield %v, %k : f64, i64
      }
      scf.condition(%small) %next#0, %next#1, %k : f64, i64, i64
    } do {
    ^bb0(%v: f64, %k: i64, %unused: i64):
      scf.yield %v, %k : f64, i64
    }
    memref.store %last#2, %out[%i] : memref<?xi64>
  } {rf.lanes}
  return
}

// -----

// CHECK-LABEL: func @a_side_that_could_trap_is_skipped_and_its_divisor_guarded(
// CHECK:         %[[ANY:.+]] = vector.reduction <or>, %[[TAKEN:.+]] : vector<4xi1>
// CHECK-NEXT:    scf.if %[[ANY]]
// CHECK:           %[[SAFE:.+]] = arith.select %[[TAKEN]], %{{.+}}, %{{.+}} : vector<4xi1>, vector<4xi64>
// CHECK-NEXT:      arith.divsi %{{.+}}, %[[SAFE]]
// CHECK:           vector.maskedstore %{{.+}}, %[[TAKEN]],
// CHOSEN-LABEL: func @a_side_that_could_trap_is_skipped_and_its_divisor_guarded(
func.func @a_side_that_could_trap_is_skipped_and_its_divisor_guarded(%x: memref<?xi64>, %n: i64) {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  scf.for %lane = %c0 to %n step %c1 : i64 {
    %i = arith.index_cast %lane : i64 to index
    %v = memref.load %x[%i] : memref<?xi64>
    %positive = arith.cmpi sgt, %v, %c0 : i64
    scf.if %positive {
      %quotient = arith.divsi %n, %v : i64
      memref.store %quotient, %x[%i] : memref<?xi64>
    }
  } {rf.lanes}
  return
}

// -----

func.func private @rt.exit(i64, i64)

// CHECK-LABEL: func @a_group_gives_up_before_it_stores_and_the_scalar_loop_reports(
// CHECK:       func private @lanes(%{{.+}}: i64, %{{.+}}: i64, %[[TOGETHER:.+]]: i1,
// CHECK:         scf.if %[[TOGETHER]] {
// CHECK-NEXT:      scf.for %[[FIRST:.+]] = %
// CHECK:             call @rt.exit(%c-1_i64, %[[FIRST]])
// CHECK:             vector.maskedstore
// CHECK:         } else {
// CHECK-NEXT:      scf.for
// CHECK:             call @rt.exit(%c1_i64
// CHOSEN-LABEL: func @a_group_gives_up_before_it_stores_and_the_scalar_loop_reports(
func.func @a_group_gives_up_before_it_stores_and_the_scalar_loop_reports(%x: memref<?xi64>, %n: i64) {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  scf.for %lane = %c0 to %n step %c1 : i64 {
    %i = arith.index_cast %lane : i64 to index
    %v = memref.load %x[%i] : memref<?xi64>
    %negative = arith.cmpi slt, %v, %c0 : i64
    scf.if %negative {
      func.call @rt.exit(%c1, %v) : (i64, i64) -> ()
    }
    memref.store %lane, %x[%i] : memref<?xi64>
  } {rf.lanes}
  return
}

// -----

func.func private @rt.exit(i64)

// CHECK-LABEL: func @lanes_that_overwrite_an_input_before_a_check_stay_scalar(
// CHECK:       rf.lanes = 1 : i64
// CHECK-NOT:   vector
// CHECK:       return
// CHOSEN-LABEL: func @lanes_that_overwrite_an_input_before_a_check_stay_scalar(
func.func @lanes_that_overwrite_an_input_before_a_check_stay_scalar(%x: memref<?xi64>, %n: i64) {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  scf.for %lane = %c0 to %n step %c1 : i64 {
    %i = arith.index_cast %lane : i64 to index
    %v = memref.load %x[%i] : memref<?xi64>
    memref.store %lane, %x[%i] : memref<?xi64>
    %negative = arith.cmpi slt, %v, %c0 : i64
    scf.if %negative {
      func.call @rt.exit(%c1) : (i64) -> ()
    }
  } {rf.lanes}
  return
}

// -----

#same = affine_map<(i) -> (i)>

// CHECK-LABEL: func @a_small_array_has_a_vector_for_each_element(
// CHECK:         memref.alloc() : memref<8xf64>
// CHECK-NOT:     linalg.generic
// CHECK-COUNT-2: vector.store {{.*}} vector<4xf64>
// CHECK:         vector.load {{.*}} vector<4xf64>
// CHOSEN-LABEL: func @a_small_array_has_a_vector_for_each_element(
func.func @a_small_array_has_a_vector_for_each_element(%x: memref<?xf64>, %j: index, %n: i64) {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  scf.for %lane = %c0 to %n step %c1 : i64 {
    %i = arith.index_cast %lane : i64 to index
    %v = memref.load %x[%i] : memref<?xf64>
    %own = memref.alloc() : memref<2xf64>
    linalg.generic {indexing_maps = [#same], iterator_types = ["parallel"]}
        outs(%own : memref<2xf64>) {
    ^bb0(%old: f64):
      linalg.yield %v : f64
    }
    %picked = memref.load %own[%j] : memref<2xf64>
    memref.store %picked, %x[%i] : memref<?xf64>
  } {rf.lanes}
  return
}

// -----

func.func private @rt.tape(i64, i64) -> memref<f64>
func.func private @rt.slot(memref<f64>, i64, i64) -> index

// CHECK-LABEL: func @the_lanes_share_one_tape_with_wider_rows(
// CHECK:         %[[TAPE:.+]] = func.call @rt.tape(%c4_i64
// CHECK:         scf.while
// CHECK:           call @rt.slot(%[[TAPE]], %{{.+}}, %c4_i64
// CHECK:         vector.scatter
// CHOSEN-LABEL: func @the_lanes_share_one_tape_with_wider_rows(
// CHOSEN:         rf.lanes = 1 : i64
func.func @the_lanes_share_one_tape_with_wider_rows(%v: f64, %n: i64) {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  scf.for %lane = %c0 to %n step %c1 : i64 {
    %tape = func.call @rt.tape(%c1, %c0) : (i64, i64) -> memref<f64>
    %offset = func.call @rt.slot(%tape, %lane, %c1) : (memref<f64>, i64, i64) -> index
    %row = memref.reinterpret_cast %tape to offset: [%offset], sizes: [], strides: []
        : memref<f64> to memref<f64, strided<[], offset: ?>>
    memref.store %v, %row[] : memref<f64, strided<[], offset: ?>>
  } {rf.lanes}
  return
}

// -----

// CHECK-LABEL: func @rows_are_gathered_and_scattered_only_if_that_pays(
// CHECK:         vector.gather
// CHECK:         vector.scatter
// CHOSEN-LABEL: func @rows_are_gathered_and_scattered_only_if_that_pays(
// CHOSEN:         rf.lanes = 1 : i64
func.func @rows_are_gathered_and_scattered_only_if_that_pays(%x: memref<?x9xf64>, %n: i64) {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %from = arith.constant 2 : index
  %to = arith.constant 5 : index
  scf.for %lane = %c0 to %n step %c1 : i64 {
    %i = arith.index_cast %lane : i64 to index
    %v = memref.load %x[%i, %from] : memref<?x9xf64>
    memref.store %v, %x[%i, %to] : memref<?x9xf64>
  } {rf.lanes}
  return
}

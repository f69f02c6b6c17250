// RUN: lxopt --emit=scf --remarks %s 2>&1 | FileCheck %s

// CHECK: remark: nest left as it is: lxopt does not model this 'arith.truncf'

// The table leads to the cell, so its sum must be stored.
// CHECK-LABEL: func.func @escapes
// CHECK: scf.for
// CHECK: memref.store {{.*}} : memref<i64>
// CHECK: memref.load {{.*}} : memref<memref<i64>>
func.func @escapes() -> i64 {
  %cell = memref.alloca() : memref<i64>
  %table = memref.alloca() : memref<memref<i64>>
  %z = arith.constant 0 : i64
  memref.store %z, %cell[] : memref<i64>
  memref.store %cell, %table[] : memref<memref<i64>>
  affine.for %i = 0 to 10 {
    %v = affine.load %cell[] : memref<i64>
    %k = arith.index_cast %i : index to i64
    %w = arith.addi %v, %k : i64
    affine.store %w, %cell[] : memref<i64>
  }
  %p = memref.load %table[] : memref<memref<i64>>
  %r = memref.load %p[] : memref<i64>
  return %r : i64
}

// CHECK-LABEL: func.func @rounds
// CHECK: arith.truncf {{.*}} downward
func.func @rounds(%n: index, %A: memref<?xf64>, %B: memref<?xf32>) {
  affine.for %i = 0 to %n {
    %a = affine.load %A[%i] : memref<?xf64>
    %b = arith.truncf %a downward : f64 to f32
    affine.store %b, %B[%i] : memref<?xf32>
  }
  return
}

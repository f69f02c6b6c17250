// RUN: lxopt --emit=ir %s | FileCheck %s
// RUN: lxopt --align --hnf-codegen --check %s

// CHECK-LABEL: func @placed_nest0(N: index, A: f64[40, 40], B: f64[40, 40])
// CHECK-NEXT: assume N <= 39;
// CHECK-NEXT: template E[0..=N + 1, 40];
// CHECK-NEXT: align A[i, j] with E[i, j];
// CHECK-NEXT: align B[i, j] with E[i + 1, j];
// CHECK-NEXT: distribute E[cyclic, *];
// CHECK: #[jam = 2]
// CHECK-NEXT: for i
// CHECK-NEXT: #[vector]
// CHECK-NEXT: for j
func.func @placed(%N: index, %arg1: memref<40x40xf64> {lxopt.name = "A"}, %B: memref<40x40xf64>) attributes {
    lxopt.directives = "assume N <= 39; template E[0..=N + 1, 40]; align A[i, j] with E[i, j]; align B[i, j] with E[i + 1, j]; distribute E[cyclic, *];"} {
  affine.for %i = 0 to %N {
    affine.for %j = 0 to 40 {
      %x = affine.load %B[%i, %j] : memref<40x40xf64>
      affine.store %x, %arg1[%i + 1, %j] : memref<40x40xf64>
    } {lxopt.vector}
  } {lxopt.jam = 2}
  return
}

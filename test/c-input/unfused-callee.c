// A kernel's wider instructions do not reach the function that it calls, whose products clang would fuse.
// REQUIRES: x86_64
// RUN: lxopt -O3 --target=avx512 %s -o %t.c
// RUN: echo 'double curve(double x) { return x * x + 0.3; }' >> %t.c
// RUN: %clang -O2 -S %t.c -o - | FileCheck %s --implicit-check-not=vfmadd
// CHECK: both_fast
__attribute__((const)) double curve(double);

void both(int n, double *restrict x, double *restrict y) {
  for (int i = 0; i < n; i++) x[i] *= 3;
  for (int i = 1; i < n; i++) y[i] = curve(y[i - 1]);
}

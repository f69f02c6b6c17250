// A kernel turns on the instructions that it was planned for, and runs only on a processor that has them.
// REQUIRES: x86_64
// RUN: lxopt -O3 --target=avx512 %s -o %t.c
// RUN: gcc -O1 -I%S -S %t.c -o - | FileCheck %s --check-prefixes=CHECK,GCC
// RUN: %clang -O1 -I%S -S %t.c -o - | FileCheck %s
// RUN: gcc -O1 -I%S -march=skylake-avx512 -S %t.c -o - | FileCheck %s --check-prefix=GIVEN
// RUN: gcc -O1 -I%S -mno-sse2 -fsyntax-only -E %t.c | FileCheck %s --check-prefix=GIVEN
// RUN: lxopt -O3 --target=sse2 %s | gcc -O1 -I%S -S -xc - -o - | FileCheck %s --check-prefix=GIVEN
// RUN: %compare --target=avx512
// RUN: %compare --target=avx2 | FileCheck %s --check-prefix=RAN

// CHECK-DAG: vmulpd {{.*}}%zmm
// CHECK-DAG: vzeroupper
// CHECK-DAG: __cpu_model
// GCC-NOT: vfmadd
// GIVEN-NOT: {{__cpu_model|cpu_supports}}
#include "Inputs/check.h"

void scaled_sum(int n, double by, const double *x, double *y) {
  for (int i = 0; i < n; i++) y[i] += by * x[i];
}

// A caller with instructions of its own cannot have every function inlined.
__attribute__((target("arch=core2"))) void halved(int n, const double *x, double *y) {
  for (int i = 0; i < n; i++) y[i] = x[i] / 2;
}

int main(void) {
  CASE(long, scaled_sum(203, 0.3, X, Y));  // RAN: long: kernel
}

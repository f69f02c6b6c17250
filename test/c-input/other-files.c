// Functions of other files: inlined on request, or called if they are pure.
// RUN: lxopt --outline --verify-diagnostics --inline-from=%S/Inputs/level1.c %s -o %t.c
// RUN: lxopt -O3 --inline-from=%S/Inputs/level1.c %s -o %t.c
// RUN: gcc %s %S/Inputs/level1.c -o %t && %t > %t.expected
// RUN: gcc -O2 -fopenmp %t.c %S/Inputs/level1.c -o %t && %t | diff %t.expected -
// RUN: not lxopt --inline-from=%t.missing %s 2>&1 | FileCheck %s
// CHECK: error: cannot read '{{.*}}missing'
// RUN: env LXOPT_FLAGS=--inline-from=%S/Inputs/level1.c lxcc -MD -c %s -o %t.o && grep level1.c %t.d
#include <stdio.h>

void axpy(int n, double a, const double *x, double *y);
double counted(double x), looked_up(int i) __attribute__((pure));
extern const double *lookup_table;
// The other file has a function of this name too.
static double scaled(double a, double x) { return a - x; }

void product(int n, double *c, const double *a, const double *b) {
  // expected-remark @below {{region 'product' is rewritten}}
  for (int i = 0; i < n; i++)
    for (int k = 0; k < n; k++) axpy(n, scaled(a[i * n + k], 1), b + k * n, c + i * n);
}

void with_state(int n, double *a) {
  // expected-remark @+2 {{a call of 'counted' is not modelled}}
  // expected-note @+1 {{that is here}}
  for (int i = 0; i < n; i++) a[i] = counted(a[i]);
}

void unseen(int n, double *restrict a) {
  // expected-remark @below {{region 'unseen' is rewritten}}
  for (int i = 0; i < n; i++) a[i] = looked_up(i);
}

void seen(int n, double *restrict a) {
  lookup_table = a;
  // expected-remark @+2 {{'looked_up' may read what the loop stores in 'a'}}
  // expected-note @+1 {{if it reads no memory}}
  for (int i = 1; i < n; i++) a[i] += looked_up(i - 1);
}

int main(void) {
  static double a[81] = {1, 2, 3}, b[81], c[81];
  with_state(81, a), lookup_table = a, unseen(81, b), seen(81, b), product(9, c, a, b);
  printf("%a %a\n", c[7], c[80]);
}

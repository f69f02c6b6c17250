// #pragma lxopt, and the pragmas of others.
// RUN: lxopt --emit=ir %s | FileCheck %s
// RUN: %compare | FileCheck %s --check-prefix=RAN
#include "Inputs/check.h"

// CHECK-LABEL: func @placed(
// CHECK-NEXT: assume n >= 1;
// CHECK-NEXT: template E[0..=n + 1];
// CHECK-NEXT: align a[i] with E[i + 1];
// CHECK-NEXT: distribute E[cyclic];
void placed(int n, double *a) {
#pragma lxopt assume n >= 1
#pragma lxopt template E[0..=n + 1]
#pragma lxopt align a[i] with E[i + 1]
#pragma lxopt distribute E[cyclic]
  for (int i = 0; i < n; i++) a[i] += 1;
}

// RUN: lxopt --only=scheduled --hnf-codegen --emit=ir %s | FileCheck %s --check-prefix=PLANNED
// PLANNED: for j in
// PLANNED-NEXT: for i in
// CHECK-LABEL: func @scheduled(
// CHECK: #[schedule = (j, i)]
void scheduled(int n, double (*a)[20]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
#pragma lxopt schedule (j, i)
      a[j][i] += i;
}

// The temporary becomes private to an iteration.
// CHECK-LABEL: func @independent(
// CHECK: #[parallel]
// CHECK-NEXT: for i in 0..n {
// CHECK-NEXT: var t: f64
void independent(int n, double *a, const int *permutation) {
  double t;
#pragma lxopt independent
  for (int i = 0; i < n; i++) t = a[permutation[i]] + X[i], a[permutation[i]] = t * t;
}

// RUN: lxopt --only=not_independent %s 2>&1 >/dev/null | FileCheck %s --check-prefix=CARRIED
// CARRIED: warning: 'independent' is ignored: 'sum' carries a value out of an iteration
// CHECK-LABEL: func @not_independent(
// CHECK-NOT: #[parallel]
int not_independent(int n, const int *p) {
  int sum = 0;
#pragma lxopt independent
  for (int i = 0; i < n; i++) sum += p[i];
  return sum;
}

// CHECK-LABEL: func @reassociated(
// CHECK: #[reassociate]
// CHECK-NEXT: sum += a[i];
double reassociated(int n, const double *a) {
  double sum = 0;
#pragma lxopt fp(reassociate)
  for (int i = 0; i < n; i++) sum += a[i];
  return sum;
}

// CHECK-NOT: func @off
void off(int n, double *a) {
#pragma lxopt off
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) a[i] += j;
}

// A hint to the compiler stays next to the original loop.
// CHECK-LABEL: func @hinted(
void hinted(int n, double *a) {
#pragma GCC unroll 2
  for (int i = 0; i < n; i++) a[i] += 1;
}

// Only the loop that OpenMP does not govern is taken.
// CHECK-LABEL: func @threaded(
// CHECK-NEXT: for k in 0..n {
// CHECK-NOT: func
void threaded(int n, double (*a)[20], double *b) {
#pragma omp parallel for collapse(2)
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++) a[i][j] += b[k];
  for (int i = 0; i < n; i++) {
#pragma omp atomic
    b[0] += 1;
  }
}

#ifdef _OPENMP
#define PARALLEL _Pragma("omp parallel for")
#else
#define PARALLEL
#endif
void hidden(int n, double *a) {
  PARALLEL
  for (int i = 0; i < n; i++) a[i] += 1;
}

int main(void) {
  const int permutation[] = {3, 0, 4, 1, 2};
  CASE(placed, placed(9, X));                       // RAN: placed: kernel
  CASE(scheduled, scheduled(9, (void *)X));         // RAN: scheduled: kernel
  CASE(independent, independent(5, Y, permutation)); // RAN: independent: kernel
  CASE(not_independent, note(not_independent(9, P))); // RAN: not_independent: kernel
  CASE(reassociated, note(reassociated(99, Z)));    // RAN: reassociated: kernel
  CASE(off, off(9, X));                             // RAN: off: untouched
  CASE(hinted, hinted(9, X));                       // RAN: hinted: kernel
  CASE(threaded, threaded(9, (void *)X, Y));        // RAN: threaded: kernel
  CASE(hidden, hidden(9, X));                       // RAN: hidden: untouched
}

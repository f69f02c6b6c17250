// Pointers may overlap unless C says otherwise. If they do, the original text runs.
// RUN: lxopt --emit=ir %s | FileCheck %s
// RUN: %compare | FileCheck %s --check-prefix=RAN
#include "Inputs/check.h"

void shift(int n, double *to, const double *from) {
  for (int i = 0; i < n; i++) to[i] = from[i] * 2;
}

void only_read(int n, double *to, const double *a, const double *b) {
  for (int i = 0; i < n; i++) to[i] = a[i] * b[i];
}

// The last iteration does not read `from[n]`.
void guarded(int n, double *to, const double *from) {
  for (int i = 0; i < n; i++) to[i] = i + 1 < n ? from[i + 1] : 0;
}

void optional(int n, double *to, const double *bias) {
  for (int i = 0; i < n; i++)
    if (bias) to[i] += bias[i];
}

double table[64], factor = 2;
int limit;

void two_handles(double *p) {
  for (int i = 1; i < 32; i++) table[i] = p[i - 1] + 1;
}

// CHECK-LABEL: func @bound_in_memory(limit: index, p: i32[*])
void bound_in_memory(int *p) {
  for (int i = 0; i < limit; i++) p[i] = 0;
}

void scalar_in_memory(int n, double *p) {
  for (int i = 0; i < n; i++) p[i] = p[i] * factor + 1;
}

// CHECK-LABEL: func @sum_in_memory(
// CHECK: sum[0] += a[i];
void sum_in_memory(int n, const double *a, double *sum) {
  for (int i = 0; i < n; i++) *sum += a[i];
}

void bytes(int n, unsigned char *to, const int *from) {
  for (int i = 0; i < n; i++) to[i] = (unsigned char)(from[i] + 1);
}

// `later` is based on the restricted pointer, so the two may overlap.
void derived(int n, double *restrict a) {
  double *later = a + 1;
  for (int i = 0; i < n; i++) later[i] = a[i] + 1;
}

// CHECK-LABEL: func @promised(
// RUN: lxopt --outline --only=promised %s | grep '^static.*promised_' | FileCheck %s --check-prefix=PROMISED
// PROMISED-NOT: guard
// PROMISED: promised_fast(
void promised(int n, double *restrict to, const double *from) {
  for (int i = 0; i < n; i++) to[i] = from[i];
}

int main(void) {
  CASE(apart, shift(50, X, Y));                      // RAN: apart: kernel
  CASE(same, shift(50, X, X));                       // RAN: same: original
  CASE(one_shared, shift(50, X + 49, X));            // RAN: one_shared: original
  CASE(adjacent, shift(50, X + 50, X));              // RAN: adjacent: kernel
  CASE(nothing_accessed, shift(0, X, X));            // RAN: nothing_accessed: kernel
  CASE(only_read, only_read(50, X, Y, Y));           // RAN: only_read: kernel
  CASE(guarded, guarded(50, X + 50, X));             // RAN: guarded: kernel
  CASE(absent, optional(50, X, NULL));               // RAN: absent: kernel
  CASE(present, optional(50, X + 1, X));             // RAN: present: original
  CASE(two_handles, two_handles(table), note(table[31])); // RAN: two_handles: original
  CASE(halves, two_handles(table + 32), note(table[31])); // RAN: halves: kernel
  CASE(bound_apart, limit = 9, bound_in_memory(P));  // RAN: bound_apart: kernel
  CASE(bound_changed, limit = 1, bound_in_memory(&limit)); // RAN: bound_changed: original
  CASE(scalar_changed, scalar_in_memory(1, &factor), note(factor)); // RAN: scalar_changed: original
  CASE(sum_apart, sum_in_memory(50, X, Y));          // RAN: sum_apart: kernel
  CASE(sum_within, sum_in_memory(50, X, X + 20));    // RAN: sum_within: original
  CASE(bytes, bytes(50, (unsigned char *)(P + 9), P)); // RAN: bytes: original
  CASE(derived, derived(50, X));                     // RAN: derived: original
  CASE(promised, promised(50, X, Y));                // RAN: promised: kernel
}

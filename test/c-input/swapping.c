// Time loops that swap their buffers.
// RUN: lxopt --emit=ir %s | FileCheck %s
// RUN: %compare | FileCheck %s --check-prefix=RAN
#include "Inputs/check.h"

// CHECK-LABEL: func @two(
// CHECK: if t mod 2 == 0 {
// CHECK: next[i] = 0.5 * (now[i - 1] + now[i + 1]);
// CHECK: } else {
// CHECK: now[i] = 0.5 * (next[i - 1] + next[i + 1]);
double two(int steps, int n, double *now, double *next) {
  for (int t = 0; t < steps; t++) {
    for (int i = 1; i < n - 1; i++) next[i] = 0.5 * (now[i - 1] + now[i + 1]);
    double *old = now;
    now = next;
    next = old;
  }
  return now[3] - 2 * next[4];
}

// CHECK-LABEL: func @three(
// CHECK: mod 3 == 0 {
// CHECK: mod 3 == 1 {
double three(int steps, int n, double *past, double *now, double *next) {
  double *spare;
  for (int t = 1; t <= steps; t++, spare = past, past = now, now = next, next = spare)
    for (int i = 1; i < n - 1; i++) next[i] = now[i - 1] + now[i + 1] - past[i] + t;
  return past[2] + 2 * now[3] + 4 * next[4];
}

// The time loop stays, since data decides whether it swaps.
// CHECK-LABEL: func @sometimes(
// CHECK-NOT: mod
double sometimes(int steps, int n, double *now, double *next) {
  for (int t = 0; t < steps; t++) {
    for (int i = 0; i < n; i++) next[i] = now[i] - 0.3;
    if (next[0] < -0.5) {
      double *old = now;
      now = next, next = old;
    }
  }
  return now[1];
}

int main(void) {
  for (int steps = -1; steps < 4; steps++) CASE(two, note(two(steps, 20, X, Y))); // RAN-COUNT-5: two: kernel
  CASE(same, note(two(3, 20, X, X))); // RAN: same: original
  for (int steps = 0; steps < 5; steps++) CASE(three, note(three(steps, 20, X, Y, Z))); // RAN-COUNT-5: three: kernel
  CASE(sometimes, note(sometimes(4, 20, X, Y))); // RAN: sometimes: kernel
}

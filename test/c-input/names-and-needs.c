// What is worked out before a region must mean there what it means where the source has it.
// RUN: %compare | FileCheck %s
#include "Inputs/check.h"

double w[64], gain = 2;
int shift = 2, global_counter;

static double weight(int j) { return w[j]; }
static double shifted(double x) { return x + shift; }
static double amplified(double x) { return x * gain; }
static int current(void) { return global_counter; }

void hidden_array(int n, const double *w, double *a) {
  for (int i = 0; i < n; i++) a[i] = w[i] + weight(i);
}

void hidden_by_enum(int n, double *a) {
  enum { shift = 5 };
  for (int i = 0; i < n; i++) a[i] = shifted(a[i]) * shift;
}

#define gain 3.0
void hidden_by_macro(int n, double *a) {
  for (int i = 0; i < n; i++) a[i] = amplified(a[i]);
}

struct context { int size; };
#define size (c->size)
void member_as_macro(struct context *c, double *a) {
  for (int i = 0; i < size; i++) a[i] += 1;
}

int local_step(int n, int width, int step, double *a) {
  int i = 0;
  while (i < n) {
    int step = width + 1;
    a[i] += 1;
    i += step;
  }
  return step;
}

void cleared_whole(int n, double *a) {
  for (int i = 0; i < n; i++) {
    double t[2][3];
    memset(&t[0][0], 0, sizeof t);
    t[i % 2][1] += a[i];
    a[i] = t[0][1] - t[1][1] + t[1][2];
  }
}

void never_stepped(int n, int m, int offset, double *a) {
  for (int i = 0; i < n; i++) {
    int k = offset / 2;
    for (int j = 0; j < m; j++) a[j] = k++;
    a[i] += k;
  }
}

void never_divided(int n, int m, int d, double *a) {
  for (int i = 0; i < n; i++) {
    int k = 0;
    for (int j = 0; j < d; j++) a[j] = k, k += m / d;
    a[i] += k;
  }
}

void bounds_test(int n, int k, unsigned m, const int *table, double *a) {
  for (int i = 0; i < n; i++) a[i] += (unsigned)k < m ? table[k] : 0;
}

void after_the_step(int n, double *a) {
  int sum = 0;
  global_counter = 0;
  while (global_counter < n) {
    a[global_counter] += 1;
    global_counter++;
    sum += current();
  }
  note(sum);
}

int main(void) {
  volatile int zero = 0, far = -2000000000;
  struct context context = {9};
  w[3] = 7;
  CASE(hidden_array, hidden_array(9, Y, X));
  CASE(hidden_by_enum, hidden_by_enum(9, X));
  CASE(hidden_by_macro, hidden_by_macro(9, X));
  CASE(member_as_macro, member_as_macro(&context, X));
  CASE(local_step, local_step(30, 3, 7, X));
  CASE(cleared_whole, cleared_whole(9, X));
  CASE(never_stepped, never_stepped(9, zero, -3, X));  // CHECK: never_stepped: original
  CASE(never_divided, never_divided(9, 100, zero, X));
  CASE(outside, bounds_test(9, far, 16, P, X));        // CHECK: outside: original
  CASE(inside, bounds_test(9, 3, 16, P, X));           // CHECK: inside: kernel
  CASE(after_the_step, after_the_step(9, X));
}

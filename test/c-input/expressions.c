// C's conversions, operators and calls keep their exact meaning.
// RUN: lxopt --emit=ir %s | FileCheck %s
// RUN: %compare | FileCheck %s --check-prefix=RAN
#include "Inputs/check.h"

// CHECK-LABEL: func @promotions(
// CHECK: q[i] = u8(i32(q[i]) + i32(q[i + 1]) + 1 >> 1);
// CHECK: f[i] = f32(f64(f[i]) * 0.1);
// CHECK: f[i] += 0.1;
void promotions(int n, unsigned char *q, float *f, int *p) {
  for (int i = 0; i < n; i++) {
    q[i] = (unsigned char)((q[i] + q[i + 1] + 1) >> 1);
    f[i] *= 0.1;
    f[i] += 0.1f;
    p[i] = (signed char)q[i] / 3 + (short)(p[i] * 30000) % 7 + ((unsigned)p[i] > 5u) + (_Bool)f[i] + (int)(f[i] * -9);
    p[i] ^= ~p[i] & (int)(0x80000000u >> (i & 31));
  }
}

// CHECK-LABEL: func @division(
// CHECK: a[i - 7 >= 0 ? (i - 7) floordiv 2 : (i - 7) ceildiv 2]
void division(int n, double *a) {
  for (int i = 0; i < n; i++) {
    a[(i - 7) / 2] += i;
    a[(5 - i) % 3 + 20] += (i - 9) / -4;
    a[((i - 8) / 2 % 3 + i / 4) / 2 + 40] *= 1.5;
    if ((i - 6) % 4 == 0) a[(i - 9) >> 1] -= 1;
  }
}

void halves(int first, double *a) {
  for (int i = first / 2; i < 4; i++) a[i] += 1;
}

// Only a strict comparison is a min or a max: with `<=` the other zero would win.
// CHECK-LABEL: func @extremes(
// CHECK: min(b[i], a[i])
// CHECK: max(a[i], b[i])
// CHECK: a[i] <= b[i] ? a[i] : b[i]
// CHECK: fmin(a[i], b[i])
void extremes(int n, const double *a, const double *b, double (*to)[4]) {
  for (int i = 0; i < n; i++) {
    to[i][0] = a[i] < b[i] ? a[i] : b[i];
    to[i][1] = a[i] < b[i] ? b[i] : a[i];
    to[i][2] = a[i] <= b[i] ? a[i] : b[i];
    to[i][3] = isnan(a[i]) ? INFINITY : fmin(a[i], b[i]) + 1;
  }
}

// CHECK-LABEL: func @literals(
// CHECK: 0.30000000000000004
void literals(int n, double *a, float *f) {
  for (int i = 0; i < n; i++) a[i] = a[i] * 0.30000000000000004 + 0x1.8p-1070, f[i] = f[i] * (float)16777217 + 'a' * 1e-3f;
}

// Neither the division nor the load may leave its test.
void guarded(int n, int *p, const int *missing) {
  for (int i = 0; i < n; i++) p[i] = (p[i] != 0 && 100 / p[i] > 20) + (n > 1000 ? missing[i] : 0);
}

void side_effects(int n, double *a, double *b) {
  double t = 0;
  int seen = 0;
  for (int i = 0; i < n; i++) {
    a[i] = b[i] = t += a[i];
    b[i] += a[i] > 1 && seen++ ? t-- : (t *= 2, 1);
  }
  note(seen);
}

static inline int clamp(int x, int low, int high) {
  if (x < low) return low;
  return x > high ? high : x;
}
static double dot(int n, const double *a, const double *b) {
  double sum = 0;
  for (int k = 0; k < n; k++) sum += a[k] * b[k];
  return sum;
}
static void swap(double *a, double *b) { double t = *a; *a = *b, *b = t; }
static void advance(int *by) { *by += 2; }

// CHECK-LABEL: func @inlined(
// CHECK: sum += a[i, k] * a[min(
// CHECK: sqrt(abs(
void inlined(int n, const double *a, double *b) {
  for (int i = 0; i < n; i++) {
    double low = sqrt(fabs(dot(n, a + i * n, a + n * (i + 1 < n - 1 ? i + 1 : n - 1)))), high = expf((float)b[clamp(i - 1, 0, n)]);
    int shift = 0;
    for (int k = 0; k < 2; k++) advance(&shift);
    if (low > high) swap(&low, &high);
    b[i] = low - high + shift;
  }
}

// RUN: lxopt --emit=ir %s | FileCheck %s --check-prefix=EXTERN
// EXTERN: extern @ldexp(f64, i32) -> f64;
void library(int n, double *a) {
  for (int i = 0; i < n; i++) a[i] = ldexp(a[i], i);
}

// None of the user's names is captured by the inserted text.
#define holds 1
#define min(a, b) no such thing
void names(int lxopt_i, double *var, const double *step) {
  for (int i = 0; i < lxopt_i; i++)
    for (int i_1 = 0; i_1 < i; i_1++) var[i] += step[i_1] + holds;
}

// CHECK-LABEL: func @binary_parts(
// CHECK: @lxopt_frexp_exponent(
void binary_parts(int n, const double *x, double *y, float *f, int *p) {
  for (int i = 0; i < n; i++) {
    int power;
    y[i] = frexp(x[i], &p[i]);
    f[i] = frexpf(f[i], &power);
    y[i] = ldexp(y[i], power);
  }
}

int main(void) {
  CASE(promotions, promotions(70, Q, F, P));     // RAN: promotions: kernel
  CASE(division, division(16, X));               // RAN: division: kernel
  CASE(natural, halves(3, X));                   // RAN: natural: kernel
  CASE(negative, halves(-3, X));                 // RAN: negative: original
  const double a[] = {0.0, -0.0, NAN, 1, INFINITY, -INFINITY}, b[] = {-0.0, 0.0, 1, NAN, 2, NAN};
  CASE(extremes, extremes(6, a, b, (void *)X));  // RAN: extremes: kernel
  CASE(literals, literals(30, X, F));            // RAN: literals: kernel
  CASE(guarded, guarded(60, P, NULL));           // RAN: guarded: kernel
  CASE(side_effects, side_effects(30, X, Y));    // RAN: side_effects: kernel
  CASE(inlined, inlined(8, X, Y));               // RAN: inlined: kernel
  CASE(library, library(9, X));                  // RAN: library: kernel
  CASE(names, names(9, X, Y));                   // RAN: names: kernel
  CASE(binary_parts, binary_parts(6, a, X, F, P), binary_parts(60, Y, X + 6, F, P + 6)); // RAN: binary_parts: kernel
}

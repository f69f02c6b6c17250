// The usual spellings of a loop, and the steps and sizes at which bounds go wrong.
// RUN: lxopt --emit=ir %s | FileCheck %s
// RUN: %compare | FileCheck %s --check-prefix=RAN
#include "Inputs/check.h"

// CHECK-LABEL: func @spellings(
// CHECK: for i in 0..=n {
// CHECK: for i in n - 1..=0 step -1 {
// CHECK: for i in n..0 step -3 {
// CHECK: for i in 1..n step 2 {
// CHECK: for i in 0..min(n - 2, 9) {
// CHECK: for i in n - 1..-1 step -1 {
// CHECK: for i in 0..n {
// CHECK: for i in 0..n step s {
// CHECK: for i in 2..n {
void spellings(int n, int s, double *a) {
  int i;
  for (i = 0; n >= i; ++i) a[i] += 1;
  for (i = n - 1; i >= 0; i--) a[i] += a[i + 1];
  for (i = n; i > 0; i -= 3) a[i] *= 3;
  for (i = 1; i < n; i = i + 2) a[i] -= a[i - 1];
  for (i = 0; i + 2 < n && i < 9; i++) a[i] /= 7;
  for (i = n; i-- > 0;) a[i] += i;
  for (i = 0; i != n; i++) a[i] += 2;
  for (i = 0; i < n; i += s) a[i] += 4;
  i = 2;
  while (i < n) { a[i] += a[i - 2]; i++; }
}

// CHECK-LABEL: func @unsigned_sizes(
// CHECK: for i in 0..n - 1 {
// CHECK-NEXT: for j in 0..m {
// CHECK-NEXT: a[i, j] = a[i + 1, j];
void unsigned_sizes(size_t n, unsigned m, double *a) {
  for (size_t i = 0; i < n - 1; i++)
    for (unsigned j = 0; j < m; j++) a[i * m + j] = a[(i + 1) * m + j];
}

// CHECK-LABEL: func @narrow(
// CHECK: for c in first..last {
void narrow(int first, int last, double *a) {
  for (signed char c = (signed char)first; c < last; c++) a[c] += c;
}

// A subscript that wraps is computed as it is written.
void wrapping(int n, double *a) {
  for (int i = 0; i < n; i++) a[(unsigned char)(i + 250)] += i;
}

// CHECK-LABEL: func @walks(
// CHECK: for p_1 in 0..end {
// CHECK-NEXT: p[p_1] *= 2.0;
void walks(double *p, double *end) {
  for (; p < end; p++) *p *= 2;
}

// CHECK-LABEL: func @bumps(
// CHECK: to[i, j] = from[i, at_in + j];
void bumps(int n, int m, double *to, const double *from, int stride) {
  int at = 0;
  for (int i = 0; i < n; i++, at += stride)
    for (int j = 0; j < m; j++) *to++ = from[at + j];
}

// CHECK-LABEL: func @jumps(
// CHECK: for i in 0..n {
// CHECK: if !(i mod 3 == 0) {
// CHECK: while !done && next < n {
void jumps(int n, double *a, const double *b) {
  for (int i = 0; i < n; i++) {
    if (i % 3 == 0) continue;
    for (int j = 0; j < n; j++) {
      if (b[j] * i > 9) break;
      a[i] += b[j];
    }
  }
}

// CHECK-LABEL: func @uncounted(
// CHECK: for i in 0..n {
// CHECK: while x > 0.1 {
// CHECK: while !done {
void uncounted(int n, double *a) {
  for (int i = 0; i < n; i++) {
    double x = a[i];
    while (x > 0.1) x /= 2;
    do x += 0.7; while (x < 2);
    a[i] = x;
  }
}

// The bound is not invariant, so this is no counted loop.
// CHECK-LABEL: func @shrinking(
// CHECK: while i < n {
int shrinking(int n) {
  int sum = 0;
  for (int i = 0; i < n; i++) n--, sum += i;
  return sum;
}

// Two negative trip counts make no iterations, and nothing is accessed through the null pointer.
void empty(int n, int m, double *a) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < m; j++) a[i * m + j] = a[0];
}

// CHECK-LABEL: func @far(
// CHECK: for i in first..first + 4 {
void far(long first, unsigned char *a) {
  for (long i = first; i < first + 4; i++) a[i - first] = (unsigned char)(i >> 30);
}

// Bounds near the end of `int` do not overflow in the generated code.
void near_the_end(int last, double *a) {
  for (int i = last - 40; i < last; i++) a[last - i] += 1;
}

int main(void) {
  static const int sizes[] = {0, 1, 2, 9, 31, 32, 33};
  for (int k = 0; k < 7; k++) CASE(spellings, spellings(sizes[k], 3, X));
  // RAN-COUNT-7: spellings: kernel
  CASE(unsigned_sizes, unsigned_sizes(9, 7, X)); // RAN: unsigned_sizes: kernel
  CASE(narrow, narrow(-100, 127, X));            // RAN: narrow: kernel
  CASE(truncated, narrow(300, 90, X));           // RAN: truncated: original
  CASE(in_range, wrapping(6, X));                // RAN: in_range: kernel
  CASE(wrapped, wrapping(20, X));                // RAN: wrapped: original
  CASE(walks, walks(X, X + 50));                 // RAN: walks: kernel
  CASE(bumps, bumps(5, 6, X, Y, 10));            // RAN: bumps: kernel
  CASE(jumps, jumps(20, X, Y));                  // RAN: jumps: kernel
  CASE(uncounted, uncounted(30, X));             // RAN: uncounted: kernel
  CASE(shrinking, note(shrinking(11)));          // RAN: shrinking: kernel
  CASE(empty, empty(-3, -4, NULL));              // RAN: empty: kernel
  CASE(far, far(5L << 30, Q));                   // RAN: far: kernel
  CASE(too_far, far(1L << 62, Q));               // RAN: too_far: original
  CASE(near_the_end, near_the_end(2147483647, X)); // RAN: near_the_end: kernel
}

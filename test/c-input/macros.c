// The output stays right when it is compiled with other macros than it was read with.
// RUN: lxopt --emit=ir %s | FileCheck %s
// RUN: %compare | FileCheck %s --check-prefix=RAN
#include "Inputs/check.h"
// RUN: sh %S/Inputs/under-macro.sh %s %t -DSIZE=12 | grep -x 'sized shaped enumerated measured measured_rows measured_member measured_type'
// RUN: sh %S/Inputs/under-macro.sh %s %t -DREAL=float | grep -x typed
// RUN: sh %S/Inputs/under-macro.sh %s %t -DDAMPED | grep -x 'conditional through_a_call'
// RUN: sh %S/Inputs/under-macro.sh %s %t -DSUBTRACT | grep -x combined

#ifndef SIZE
#define SIZE 16
#endif
#ifndef REAL
#define REAL double
#endif
#ifdef SUBTRACT
#define COMBINE(x, y) ((x) - (y))
#else
#define COMBINE(x, y) ((x) + \
                       (y))
#endif
#define LAST (SIZE - 1)
#define EACH(i, n) for (int i = 0; i < (n); i++)
typedef REAL real;
enum { COUNT = SIZE * 2 };

// CHECK-LABEL: func @sized(
// CHECK: for i in 0..=15 {
void sized(double *a) {
  for (int i = 0; i <= LAST; i++) a[i] += 1;
}

void shaped(double (*a)[SIZE]) {
  for (int i = 0; i < 4; i++) a[i][i] += 1;
}

void enumerated(double *a) {
  for (int i = 0; i < COUNT; i++) a[i] += 1;
}

int table[SIZE], grid[28 - SIZE][SIZE];
struct bag { char items[SIZE]; };
void measured(double *a) {
  for (int i = 0; i < 9; i++) a[i] *= sizeof table / sizeof *table;
}

void measured_rows(double *a) {
  for (int i = 0; i < 9; i++)
    if (sizeof(grid[i]) > 50) a[i] += 1;
}

static int capacity(const struct bag *own) { return sizeof own->items; }
void measured_member(double *a, const struct bag *own) {
  for (int i = 0; i < 9; i++) a[i] += capacity(own);
}

void measured_type(double *a) {
  for (int i = 0; i < 9; i++) a[i] += sizeof(struct bag);
}

void typed(double *a) {
  for (int i = 0; i < 9; i++) {
    real third = (real)a[i] / 3;
    a[i] = third;
  }
}

// CHECK-LABEL: func @combined(
// CHECK: for j in 0..i {
void combined(double *a) {
  EACH(i, 9) EACH(j, i) a[i] = COMBINE(a[i], a[j]);
}

void conditional(double *a) {
  for (int i = 0; i < 9; i++) {
#ifdef DAMPED
    a[i] /= 2;
#endif
    a[i] += 1;
  }
}

#ifndef DAMPED
static double damped(double x) { return x; }
#else
static double damped(double x) { return x / 2; }
#endif
void through_a_call(double *a) {
  for (int i = 0; i < 9; i++) a[i] = damped(a[i]) + 1;
}

// The kernel goes before the conditional, and line numbers stay as they were.
#ifdef __clang__
__attribute__((noinline))
#endif
#ifdef TRADITIONAL
void two_headers(a) double *a;
#else
void two_headers(double *a)
#endif
{
  for (int i = 0; i < 9; i++) a[i] = __LINE__;
  note(__LINE__);
}

int main(void) {
  CASE(sized, sized(X));                   // RAN: sized: kernel
  CASE(shaped, shaped((void *)X));         // RAN: shaped: kernel
  CASE(enumerated, enumerated(X));         // RAN: enumerated: kernel
  CASE(measured, measured(X)); // RAN: measured: kernel
  CASE(measured_rows, measured_rows(X)); // RAN: measured_rows: kernel
  CASE(measured_member, measured_member(X, &(struct bag){{0}})); // RAN: measured_member: kernel
  CASE(measured_type, measured_type(X)); // RAN: measured_type: kernel
  CASE(typed, typed(X));                   // RAN: typed: kernel
  CASE(combined, combined(X));             // RAN: combined: kernel
  CASE(conditional, conditional(X));       // RAN: conditional: kernel
  CASE(through_a_call, through_a_call(X)); // RAN: through_a_call: kernel
  CASE(two_headers, two_headers(X));       // RAN: two_headers: kernel
}

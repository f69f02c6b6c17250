// A branch that reports an error or leaves the loop is ruled out by a dry run. If it would be taken, the original text runs.
// RUN: lxopt --emit=ir %s | FileCheck %s
// RUN: %compare | FileCheck %s --check-prefix=RAN
// RUN: %compare --self-check
#include <assert.h>
#include <setjmp.h>

#include "Inputs/check.h"

// These are not inlined: one rewrites the data and returns, the other does not return.
jmp_buf caught;
void complain(const char *what, int code) {
  static int calls;
  note(code + what[0] + ++calls), note(X[code]), X[code + 1] = 3, Y[code + 2] = 0;
  puts("complaint: made");
}
static void die(const char *what) { printf("%s: now\n", what), longjmp(caught, 1); }

// CHECK-LABEL: func @handled(
// CHECK-NEXT: for i in 0..n {
// CHECK-NEXT: to[i] /= by[i];
void handled(int n, double *to, const double *by) {
  for (int i = 0; i < n; i++) {
    if (by[i] == 0) complain("zero", i);
    to[i] /= by[i];
  }
}

void fatal(int n, int limit, double *a) {
  for (int i = 0; i < n; i++) a[i] = i < limit ? a[i] + 1 : (die("bounds"), 0.0);
}

// The test reads each element before the loop stores to it.
int in_place(int n, double *a) {
  for (int i = 0; i < n; i++) {
    if (a[i] < 0) return i;
    a[i] = -a[i];
  }
  return -1;
}

// Only a dry run that stops at the sentinel stays within the array.
int sentinel(int n, double *to, const int *from) {
  int i;
  for (i = 0; i < n; i++) {
    if (!from[i]) goto found;
    to[i] = from[i];
  }
  return -1;
found:
  return i;
}

void asserted(int n, double *to, const double *from) {
  for (int i = 0; i < n; i++) {
    assert(from[i] > 0);
    to[i] = sqrt(from[i]);
  }
}

// The inner loop is a region of its own in the original text.
void nested(int n, double **rows, double **scale) {
  for (int i = 0; i < n; i++) {
    if (scale[i][0] == 0) complain("singular", i);
    for (int j = 0; j < n; j++) rows[i][j] = 0 * scale[i][j];
  }
}

// Here the test sees what an earlier iteration stored, so no dry run can tell.
int carried(int n, double *a) {
  for (int i = 1; i < n; i++) {
    if (a[i - 1] > 9) return i;
    a[i] += a[i - 1];
  }
  return 0;
}

struct vector { int n; double *at; };
void checked_pointer(int n, struct vector *v, double *a) {
  for (int i = 0; i < n; i++) {
    if (a[i] > 0) return;
    a[i] = v->at[i];
  }
}

enum kind { ADD = 1, SCALE };
void cases(int n, double *a, const int *kinds, int most) {
  for (int i = 0; i < n; i++) {
    switch (kinds[i] % most) {
    case ADD: a[i] += 1;
    /* fall through */
    case SCALE: case -1:
      if (a[i] > 1) break;
      a[i] *= 2;
      break;
    default: a[i] = 7; break;
    case 5: return;
    }
    a[i] -= 3;
  }
}

double *rows[8], *others[8];
void point(double **table, double *first) {
#pragma lxopt off
  for (int i = 0; i < 8; i++) table[i] = first + 8 * i;
}
void catching(int limit) {
  if (!setjmp(caught)) fatal(50, limit, X);
}

// The dry run needs a variable that the kernel also hands back.
double handed_back(int n, double **rows, const double *v, double *out, double t) {
  for (int i = 0; i < n; i++) {
    t = v[i] * 2;
    if (t != 0)
      for (int j = 0; j < n; j++) out[j] += rows[i][j] * t;
  }
  return t;
}

int main(void) {
  int *short_list = calloc(3, sizeof(int));
  struct vector *gone = (struct vector *)8;
  short_list[0] = short_list[1] = 4;
  CASE(clear, handled(50, X, Y));                        // RAN: clear: kernel
  CASE(taken, Y[40] = 0, handled(50, X, Y));             // RAN: taken: original
  CASE(made_so, X[1] = 0, handled(50, X + 1, X));        // RAN: made_so: original
  CASE(within, catching(50));                            // RAN: within: kernel
  CASE(beyond, catching(49));                            // RAN: beyond: original
  CASE(in_place, note(in_place(50, Y)));                 // RAN: in_place: kernel
  CASE(returns, note(in_place(50, X)));                  // RAN: returns: original
  CASE(before_end, note(sentinel(2, X, short_list)));    // RAN: before_end: kernel
  CASE(at_end, note(sentinel(1000, X, short_list)));     // RAN: at_end: original
  CASE(asserted, asserted(50, X, Y));                    // RAN: asserted: kernel
  CASE(rows, point(rows, X), point(others, Y), nested(8, rows, others)); // RAN: rows: kernel
  CASE(singular, Y[24] = 0, nested(8, rows, others));    // RAN: singular: both
  CASE(ahead, point(rows, Y + 8), nested(8, rows, others)); // RAN: ahead: both
  CASE(carried, note(carried(50, Y)));                   // RAN: carried: untouched
  CASE(unread, checked_pointer(50, gone, Y));            // RAN: unread: original
  CASE(cases, cases(50, X, P, 4));                       // RAN: cases: kernel
  CASE(last_case, cases(50, X, P, 9));                   // RAN: last_case: original
  CASE(handed_back, point(rows, X), note(handed_back(8, rows, Y, Z, 1))); // RAN: handed_back: kernel
}

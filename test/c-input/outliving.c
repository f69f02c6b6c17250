// Values that are read after a region keep their last values, and the others cost nothing.
// RUN: lxopt --emit=ir %s | FileCheck %s
// RUN: %compare | FileCheck %s --check-prefix=RAN
#include "Inputs/check.h"

// CHECK-LABEL: func @dead(n: index, a: f64[*, *] strides(n, 1)) {
double dead(int n, double *a) {
  int i, j;
  double t;
  for (i = 0; i < n; i++)
    for (j = 0; j < n; j++) t = a[i * n + j], a[i * n + j] = t * t;
  i = 3, t = 2;
  return i + t;
}

// The nest itself stays perfect.
// CHECK-LABEL: func @iterators(
// CHECK: for [[I:.*]] in 0..n step 5 {
// CHECK-NEXT: for [[J:.*]] in [[I]]..m {
// CHECK-NEXT: a[[[J]]] += 1.0;
// CHECK-NEXT: }
// CHECK-NEXT: }
// CHECK-NEXT: if 0 < n {
// CHECK-NEXT: j = max(
void iterators(int n, int m, double *a) {
  int i, j = -7;
  for (i = 0; i < n; i += 5)
    for (j = i; j < m; j++) a[j] += 1;
  note(i), note(j);
}

// The innermost loop last runs before the last turn of the outermost.
void triangle(int n, double *a) {
  int i, j = -1, k = -2;
  for (i = 0; i < n; i++)
    for (j = i + 1; j < n; j++)
      for (k = j; k > i; k -= 2) a[k] += 1;
  note(i), note(j), note(k);
}

// CHECK-LABEL: func @conditional(
// CHECK: var last: f64 = last_cell[];
// CHECK: last_cell[] = last;
void conditional(int n, const double *a, double above) {
  double last = -1;
  int where = -1;
  for (int i = 0; i < n; i++)
    if (a[i] > above) last = a[i], where = i;
  note(last), note(where);
}

void searched(int n, const double *a, double above) {
  int i;
  for (i = 0; i < n; i++)
    if (a[i] > above) break;
  note(i);
}

// The value comes round through the loop that is not modelled, and through a jump.
void carried(int n, const double *a) {
  double sum = 0;
  int rounds = 0;
again:
  for (int r = 0; r < 2; r++) {
    for (int i = 0; i < n; i++) sum = sum * 0.5 + a[i], Z[i] = sum;
    fflush(stdout);
  }
  if (++rounds < 2) goto again;
}

int global_iterator;
void in_memory(int n, double *a) {
  int local = 0, *handle = &local;
  for (global_iterator = 0; global_iterator < n; global_iterator++) a[global_iterator] += 1, local += 2;
  note(*handle);
}

void wrapped_and_moved(unsigned n, double *a) {
  double *start = a;
  while (n--) *a++ += 1;
  note(n), note((double)(a - start));
}

// Only a build with -DTRACE reads `i`, and the output serves that build too.
// CHECK-LABEL: func @traced({{.*}}i_cell: i32[]
void traced(int n, double *a) {
  int i;
  for (i = 0; i < n; i++) a[i] = 0;
#ifdef TRACE
  note(i);
#endif
}

int main(void) {
  CASE(dead, note(dead(7, X)));                 // RAN: dead: kernel
  CASE(iterators, iterators(13, 12, X));        // RAN: iterators: kernel
  CASE(on_the_step, iterators(15, 4, X));       // RAN: on_the_step: kernel
  CASE(no_iteration, iterators(-2, 4, X));      // RAN: no_iteration: kernel
  for (int n = 0; n < 5; n++) CASE(triangle, triangle(n, X)); // RAN-COUNT-5: triangle: kernel
  CASE(sometimes, conditional(40, X, 1));       // RAN: sometimes: kernel
  CASE(never, conditional(40, X, 9));           // RAN: never: kernel
  CASE(found, searched(40, X, 1.2));            // RAN: found: kernel
  CASE(not_found, searched(40, X, 9));          // RAN: not_found: kernel
  CASE(carried, carried(9, X));                 // RAN: carried: kernel
  CASE(in_memory, in_memory(9, X), note(global_iterator)); // RAN: in_memory: kernel
  CASE(wrapped_and_moved, wrapped_and_moved(9, X)); // RAN: wrapped_and_moved: kernel
  CASE(traced, traced(9, X));                   // RAN: traced: kernel
}

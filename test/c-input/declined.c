// What is not modelled stays as it is, with the reason, and the loops in and beside it are still taken.
// RUN: lxopt --verify-diagnostics %s -o %t.c
// RUN: cmp %s %t.c
#include <stdio.h>

void beside(int n, double *a) {
  // expected-remark @below {{region 'beside' stays as it is: no pass changed it}}
  for (int i = 0; i < n; i++) a[i] = 0;
  // expected-remark @below {{a call of 'puts' is not modelled}}
  for (int t = 0; t < n; t++) {
    // expected-remark @below {{region 'beside_2'}}
    for (int i = 0; i < n; i++) a[i] += t;
    puts("step"); // expected-note {{that is here}}
  }
}

void receives_the_array(double *a);
union word { int i; float f; };
int recursive(int n) { return n < 2 ? 1 : n * recursive(n - 1); }

int reasons(int n, double *a, double *b, const int *index, volatile double *port, long double *wide, union word *w) {
  // expected-remark @+2 {{a call of 'receives_the_array' is not modelled}}
  // expected-note @+1 {{that is here}}
  for (int i = 0; i < n; i++) receives_the_array(a);
  // expected-remark @+2 {{may overlap, and no bound on this subscript is known beforehand}}
  // expected-note @+1 {{declare the pointers 'restrict' if they never overlap}}
  for (int i = 0; i < n; i++) a[i] = b[index[i]];
  // expected-remark @+2 {{the type 'volatile double' is not modelled}}
  // expected-note @+1 {{that is here}}
  for (int i = 0; i < n; i++) a[i] = *port;
  // expected-remark @+2 {{the type 'long double' is not modelled}}
  // expected-note @+1 {{that is here}}
  for (int i = 0; i < n; i++) wide[i] *= 2;
  // expected-remark @+2 {{a member of a union}}
  // expected-note @+1 {{that is here}}
  for (int i = 0; i < n; i++) w[i].f = (float)w[i].i;
  // expected-remark @+2 {{in 'recursive', a call of 'recursive' is not modelled}}
  // expected-note @+1 {{that is here}}
  for (int i = 0; i < n; i++) a[i] = recursive(i);
  // expected-remark @+2 {{a cast to a pointer to a variable-length array is not modelled}}
  // expected-note @+1 {{that is here}}
  for (int i = 0; i < n; i++) ((double(*)[n])a)[i][0] = 1;
  // expected-remark @+2 {{a 'switch' with a declaration or an inner label}}
  // expected-note @+1 {{that is here}}
  for (int i = 0; i < n; i++) switch (index[i]) { case 1: if (i) { case 2: a[i] = 0; } }
  // expected-remark @+2 {{it does nothing but decide on a call or a jump}}
  // expected-note @+1 {{that is here}}
  for (int i = 0; i < n; i++) if (a[i] < 0) return i;
  // expected-remark @+2 {{whether a call or a jump is reached depends on what the loop stores in 'a'}}
  // expected-note @+1 {{that is here}}
  for (int i = 1; i < n; i++) if ((a[i] += a[i - 1]) < 0) return i;
  return -1;
}

void swapped(int n, double *a, double *b) {
  // expected-remark @below {{points to changes in a way that is not modelled}}
  for (int t = 0; t < n; t++) {
    // expected-remark @+2 {{region 'swapped'}}
    // expected-note @+1 {{that is here}}
    for (int i = 1; i < n; i++) b[i] = a[i - 1];
    if (t % 3) { double *old = a; a = b, b = old; }
  }
}

void scattered(int n, double *restrict a, const int *index) {
  // expected-remark @+2 {{region 'scattered'}}
  // expected-remark @+1 {{'#pragma lxopt independent' would help}}
  for (int i = 0; i < n; i++) a[index[i]] += 1;
}

void past_the_row(double (*a)[10]) {
  // expected-remark @+2 {{a subscript leaves its dimension of 'a'}}
  // expected-note @+1 {{that is here}}
  for (int i = 0; i < 100; i++) (&a[0][0])[i] = 0;
}

#define FILL_BOTH(a, b) for (int i = 0; i < n; i++) a[i] = 0; b[0] = 1
void in_a_macro(int n, double *a, double *b) {
  // expected-remark @below {{a macro spells it together with what is around it}}
  FILL_BOTH(a, b);
}

inline void inline_definition(int n, double *a) {
  // expected-remark @below {{an 'inline' function that is not static may not call a static one}}
  for (int i = 0; i < n; i++) a[i] = 0;
}

// Structs as values, rows of structs, tables of tables, and pointers that are loaded under a test.
// RUN: lxopt --emit=ir %s | FileCheck %s
// RUN: %compare | FileCheck %s --check-prefix=RAN
// RUN: %compare --self-check
#include "Inputs/check.h"

typedef struct { double re, im; } complex;
typedef struct { int n; complex **me; } matrix;
static complex plus(complex a, complex b) { return (complex){a.re + b.re, a.im + b.im}; }
static complex turned(complex a) {
  complex out = {-a.im, 0};
  out.im = a.re;
  return out;
}

// CHECK-LABEL: func @adjoint(
// CHECK: out_me[j, 2*i + 1] = -in_me[i, 2*j + 1];
void adjoint(matrix *out, const matrix *in) {
  for (int i = 0; i < in->n; i++)
    for (int j = 0; j < in->n; j++) {
      out->me[j][i].re = in->me[i][j].re;
      out->me[j][i].im = -in->me[i][j].im;
    }
}

void transposed(int n, complex **a) {
  complex old;
  for (int i = 0; i < n; i++)
    for (int j = 0; j < i; j++) old = a[i][j], a[i][j] = a[j][i], a[j][i] = turned(old);
}

complex summed(int n, complex *to, const complex *from) {
  complex total = {0, 0};
  for (int i = 0; i < n; i++) {
    to[i] = (complex){to[i].im, to[i].re + turned(from[i]).re};
    total = plus(total, to[i]);
  }
  return total;
}

void cleared(int n, complex **a) {
  for (int i = 0; i < n; i++) memset(a[i], 0, n * sizeof(complex));
}

struct entry { int column; double value; };
struct row { int length; struct entry *entries; };
double sparse(int n, const struct row *rows, const double *x) {
  double total = 0;
  for (int i = 0; i < n; i++) {
    const struct entry *entry = rows[i].entries;
    for (int k = 0; k < rows[i].length; k++, entry++) total += entry->value * x[entry->column];
  }
  return total;
}

void banded(int n, struct row *rows) {
  for (int i = 0; i < n; i++)
    for (int k = 0; k < 3; k++) rows[i].entries[k].value += rows[i].entries[k].column;
}

void cube(int n, double ***to, double ***from) {
  for (int i = 1; i < n - 1; i++)
    for (int j = 1; j < n - 1; j++)
      for (int k = 0; k < n; k++) to[i][j][k] = from[i - 1][j][k] + from[i][j + 1][k];
}

// The table may end after the last row that is wanted.
void wanted_rows(int n, const int *wanted, double **a) {
  for (int i = 0; i < n; i++)
    if (wanted[i] > 0)
      for (int j = 0; j < 8; j++) a[i][j] += j;
}

void permuted(int n, const int *order, double **a, double *to) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < 8; j++) to[j] += a[order[i]][j];
}

struct vector { double *at; };
void under_test(int n, const double *tests, const struct vector *v, double *to) {
  for (int i = 0; i < n; i++)
    if (tests[i] < 0) to[i] = v->at[i];
}

complex *left[6], *right[6];
matrix a = {6, left}, b = {6, right};
struct entry entries[6][3];
struct row rows[6];
double *lines[2][36], **planes[2][6], **three;
int flags[9] = {1, 0, 1}, order[4] = {2, 0, 2, 1};

void point(double *first, double *second) {
#pragma lxopt off
  for (int i = 0; i < 36; i++) {
    left[i % 6] = (complex *)first + i % 6 * 6, right[i % 6] = (complex *)second + i % 6 * 6;
    entries[i % 6][i % 3] = (struct entry){i, i / 7.0}, rows[i % 6] = (struct row){i % 4, entries[i % 6]};
    lines[0][i] = first + 6 * i, lines[1][i] = second + 6 * i;
    planes[0][i % 6] = lines[0] + i % 6 * 6, planes[1][i % 6] = lines[1] + i % 6 * 6;
    three[i % 3] = first + i % 3 * 8;
  }
}

// Only the second use of `m->me` can be loaded beforehand.
double two_ways(int n, const matrix *m, const double *wanted) {
  double sum = 0;
  for (int i = 0; i < n; i++) {
    if (wanted[i] > 0) sum += m->me[i][0].re;
    sum += m->me[i][1].im;
  }
  return sum;
}

int main(void) {
  struct vector v = {Y}, *gone = (struct vector *)8;
  three = malloc(3 * sizeof *three);
  CASE(adjoint, point(X, Y), adjoint(&a, &b));                  // RAN: adjoint: kernel
  CASE(same, adjoint(&a, &a));                                  // RAN: same: original
  CASE(transposed, transposed(6, left));                        // RAN: transposed: kernel
  CASE(summed, note(summed(9, left[0], right[0]).im));          // RAN: summed: kernel
  CASE(cleared, cleared(5, left));                              // RAN: cleared: kernel
  CASE(sparse, note(sparse(6, rows, X)));                       // RAN: sparse: kernel
  CASE(banded, banded(6, rows), note(entries[4][1].value));     // RAN: banded: kernel
  CASE(shared, rows[3] = rows[1], banded(6, rows), note(entries[1][1].value)); // RAN: shared: original
  CASE(cube, cube(6, planes[0], planes[1]));                    // RAN: cube: kernel
  CASE(empty, cube(2, NULL, NULL));                             // RAN: empty: kernel
  CASE(in_place, cube(6, planes[0], planes[0]));                // RAN: in_place: original
  CASE(wanted, wanted_rows(9, flags, three));                   // RAN: wanted: kernel
  CASE(permuted, permuted(4, order, three, Y));                 // RAN: permuted: kernel
  CASE(onto_row, permuted(4, order, three, X + 16));            // RAN: onto_row: original
  CASE(loaded, under_test(50, Z, &v, Z + 50), under_test(50, X, &v, Z)); // RAN: loaded: kernel
  CASE(never_loaded, under_test(50, Y, gone, Z));               // RAN: never_loaded: kernel
  CASE(overlapping, under_test(50, X, &v, Y + 1));              // RAN: overlapping: original
  CASE(two_ways, note(two_ways(3, &(matrix){3, (complex *[]){(void *)X, (void *)Y, (void *)Z}}, Z))); // RAN: two_ways: kernel
}

// Every kind of array keeps or regains its dimensions.
// RUN: lxopt --emit=ir %s | FileCheck %s
// RUN: %compare | FileCheck %s --check-prefix=RAN
#include "Inputs/check.h"

// CHECK-LABEL: func @fixed(n: index, A: f64[8, 16])
void fixed(int n, double A[8][16]) {
  for (int i = 1; i < 8; i++)
    for (int j = 0; j < n; j++) A[i][j] += A[i - 1][j];
}

// CHECK-LABEL: func @variable(n: index, m: index, A: f64[n, m + 2])
void variable(int n, int m, double A[n][m + 2]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < m; j++) A[i][j + 1] += A[i][j];
}

// The extent was fixed before `m` changed.
// CHECK-LABEL: func @stale_extent({{.*}}A: f64[*, A_extent])
void stale_extent(int m, double (*A)[m]) {
  m -= 2;
  for (int i = 0; i < 4; i++)
    for (int j = 0; j < m; j++) A[i][j] = i - j;
}

// CHECK-LABEL: func @flat({{.*}}a: f64[*, *] strides(lda, 1)
// CHECK: a[i, j] += a[j, n - i - 1];
void flat(int n, int lda, double *a) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) a[i * lda + j] += a[j * lda + n - 1 - i];
}

// CHECK-LABEL: func @cube({{.*}}a: f64[*, *, *] strides({{.*}}, n + 2, 1)
// CHECK: a[i + 1, j + 1, k + 1] = a[i, j + 1, k + 2];
#define AT(i, j, k) (((i) * (n + 2) + (j)) * (n + 2) + (k))
void cube(int n, double *a) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++) a[AT(i + 1, j + 1, k + 1)] = a[AT(i, j + 1, k + 2)];
}

// CHECK-LABEL: func @strided({{.*}}strides(inc)
void strided(int n, double *y, int inc) {
  for (int i = 0; i < n; i++) y[i * inc] += i;
}

// CHECK-LABEL: func @named_parts(
// CHECK-NOT: var
// CHECK: a[i, j] = f64(b[i, j]);
void named_parts(int n, double *a, const float *b) {
  for (int i = 0; i < n; i++) {
    double *row = &a[i * 32];
    for (int j = 0; j < n; j++) {
      const int at = i * n + j;
      row[j] = b[at];
    }
  }
}

// CHECK-LABEL: func @rows(n: index, {{.*}}A: f64[*, *] rows
void rows(int n, double **A, double **B) {
  for (int i = 1; i < n; i++)
    for (int j = 0; j < n; j++) A[i][j] = A[i - 1][j] + B[j][i];
}

struct matrix { int rows, cols; double *cells, scale; };
// CHECK-LABEL: func @members(m_rows: index, m_cols: index, m_scale: f64, m_cells: f64[*, *] strides(m_cols, 1))
void members(struct matrix *m) {
  for (int i = 0; i < m->rows; i++)
    for (int j = 0; j < m->cols; j++) m->cells[i * m->cols + j] *= m->scale;
}

// Nothing is loaded through `m` unless the loop would load it.
void lazy(int n, const struct matrix *m) {
  for (int i = 0; i < n; i++) m->cells[i] = m->rows;
}

struct body { double position[3], mass; };
// CHECK-LABEL: func @records({{.*}}b_position: f64[*, 3] strides(4, 1)
void records(int n, struct body *b) {
  for (int i = 0; i < n; i++)
    for (int k = 0; k < 3; k++) b[i].position[k] /= b[i].mass;
}

// CHECK-LABEL: func @buffers(
// CHECK: u[(t + 1) mod 2, i] = u[t mod 2, i > 0 ? i - 1 : 0] + u[t mod 2, min(i + 1, n - 1)];
void buffers(int steps, int n, double u[2][40]) {
  for (int t = 0; t < steps; t++)
    for (int i = 0; i < n; i++) u[(t + 1) % 2][i] = u[t % 2][i > 0 ? i - 1 : 0] + u[t % 2][i + 1 < n - 1 ? i + 1 : n - 1];
}

// CHECK-LABEL: func @locals(
// CHECK: var work: f64[n];
// CHECK: var weights: f64[3];
void locals(int n, double *a) {
  double work[n];
  for (int r = 0; r < 3; r++) {
    const double weights[3] = {0.25, 0.5};
    for (int i = 0; i < n; i++) work[i] = a[i] * weights[r];
    for (int i = 0; i < n; i++) a[i] += work[n - 1 - i];
  }
}

// CHECK-LABEL: func @indirect(
// CHECK: y[i] += values[k_1] * x[index(columns[k_1])];
void indirect(int n, const int *restrict starts, const int *restrict columns, const double *restrict values,
              const double *restrict x, double *restrict y) {
  for (int i = 0; i < n; i++)
    for (int k = starts[i]; k < starts[i + 1]; k++) y[i] += values[k] * x[columns[k]];
}

// CHECK-LABEL: func @copies(
// CHECK: a[i, k] = 0.0;
// CHECK: b[k] = a[i, k];
void copies(int n, double *a, double *b) {
  for (int i = 0; i < n; i++) {
    memset(a + i * n, 0, (size_t)i * sizeof(double));
    memcpy(b, &a[i * n], sizeof *a * (size_t)n);
  }
}

// CHECK-LABEL: func @pixels({{.*}}strides(3*w, 1)
// CHECK: to[y, 3*x + c] = from[y - 1, 3*x + c];
void pixels(int w, unsigned char *to, const unsigned char *from) {
  for (int y = 1; y < 6; y++)
    for (int x = 0; x < w; x++)
      for (int c = 0; c < 3; c++) to[(y * w + x) * 3 + c] = from[((y - 1) * w + x) * 3 + c];
}

// One region for all of this would have a test that never holds. A border row is no other shape.
// CHECK-LABEL: func @reshaped(
// CHECK-NEXT: for k in 0..n * m {
// CHECK-LABEL: func @reshaped_2(
// CHECK: a[i, j] += 1.0;
// CHECK: a[0, j] = 0.0;
// CHECK-LABEL: func @reshaped_3(
void reshaped(int n, int m, double *a) {
  for (int k = 0; k < n * m; k++) a[k] *= 2;
  for (int i = 0; i < n; i++)
    for (int j = 0; j < m; j++) a[i * m + j] += 1;
  for (int j = 0; j < m; j++) a[j] = 0;
  for (int j = 0; j < m; j++)
    for (int i = 0; i < n; i++) a[j * n + i] -= j;
}

// The first extent of a parameter is only a hint.
// CHECK-LABEL: func @halo(n: index, u: f64[*])
void halo(int n, double u[n]) {
  for (int i = 0; i < n; i++) u[i] += u[i - 1];
}

// CHECK-LABEL: func @packed(
// CHECK: a[k_in + (i * (i + 1)) floordiv 2 + j] += x[i] * x[j];
void packed(int n, double *a, const double *x) {
  int k = 0;
  for (int i = 0; i < n; i++)
    for (int j = 0; j <= i; j++) a[k++] += x[i] * x[j];
  note(k);
}

// CHECK-LABEL: func @blocks(
// CHECK: for b in 0..n step 16 {
void blocks(int n, double ***a) {
  int size = 16;
  for (int b = 0; b < n; b += size) a[1][0][b] += 1;
}

int main(void) {
  CASE(pixels, pixels(7, Q, Q + 126));              // RAN: pixels: kernel
  CASE(reshaped, reshaped(5, 7, X));                // RAN: reshaped: kernel
  CASE(halo, halo(9, X));                           // RAN: halo: kernel
  CASE(packed, packed(9, X, X + 45));               // RAN: packed: kernel
  double *plane[] = {X}, **planes[] = {NULL, plane};
  CASE(blocks, blocks(40, planes));                 // RAN: blocks: kernel
  CASE(fixed, fixed(16, (void *)X));                // RAN: fixed: kernel
  CASE(variable, variable(5, 7, (void *)X));        // RAN: variable: kernel
  CASE(stale_extent, stale_extent(9, (void *)X));   // RAN: stale_extent: kernel
  CASE(flat, flat(9, 12, X));                       // RAN: flat: kernel
  CASE(rows_overlap, flat(9, 5, X));                // RAN: rows_overlap: original
  CASE(cube, cube(6, X));                           // RAN: cube: kernel
  CASE(backwards, strided(20, X, -3));              // RAN: backwards: kernel
  CASE(one_cell, strided(20, X, 0));                // RAN: one_cell: original
  CASE(named_parts, named_parts(12, X, F));         // RAN: named_parts: kernel
  double *A[8], *B[8];
  for (int i = 0; i < 8; i++) A[i] = X + 20 * i, B[i] = X + 10 + 20 * (7 - i);
  CASE(interleaved, rows(8, A, B));                 // RAN: interleaved: kernel
  B[3] = A[4] + 1;
  CASE(shared_row, rows(8, A, B));                  // RAN: shared_row: original
  for (int i = 0; i < 8; i++) A[i] = X + 20 * (i / 2), B[i] = Y;
  CASE(repeated_row, rows(8, A, B));                // RAN: repeated_row: original
  struct matrix m = {5, 6, X, 1.5};
  CASE(members, members(&m));                       // RAN: members: kernel
  m = (struct matrix){1, 1, &m.scale, 1.5};
  CASE(own_member, members(&m), note(m.scale));     // RAN: own_member: original
  m.cells = X;
  CASE(lazy, lazy(4, &m));                          // RAN: lazy: kernel
  CASE(null, lazy(0, NULL));                        // RAN: null: original
  CASE(records, records(10, (void *)Y));            // RAN: records: kernel
  CASE(buffers, buffers(5, 40, (void *)X));         // RAN: buffers: kernel
  CASE(locals, locals(17, X));                      // RAN: locals: kernel
  const int starts[] = {0, 2, 2, 5}, columns[] = {4, 0, 1, 2, 9};
  CASE(indirect, indirect(3, starts, columns, X, Y, Z)); // RAN: indirect: kernel
  CASE(copies, copies(9, X, Y));                    // RAN: copies: kernel
}

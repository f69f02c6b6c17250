// RUN: lxopt -O3 --emit=ir %s | FileCheck %s

// CHECK-LABEL: func @expand
// CHECK: #[parallel]
void expand(int n, double *restrict a, const double *restrict b, double *restrict c, const double *restrict d) {
  for (int i = 0; i < n; i++) {
    *a = b[i] + 1.0;
    c[i] = *a + d[i];
  }
}

// CHECK-LABEL: func @static_expansion
// CHECK: #[parallel]
void static_expansion(int n, const double *restrict a, double *restrict r) {
  double x = 0.0;
  for (int i = 0; i < n; i++) {
    x = a[i];
    while (x > 1.0) x = x / 2.0;
    r[i] = x;
  }
}

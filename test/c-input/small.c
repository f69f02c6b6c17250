// Small sizes run the original text in place, before any other test, whether or not the new loops need memory.
// RUN: lxopt -O3 %s | FileCheck %s

// CHECK-LABEL: {{^}}void product(
// CHECK: product_pays(
// CHECK: product_guard(
// CHECK: product_fast(
void product(int n, double c[n][n], double a[n][n], double b[n][n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++) c[i][j] += a[i][k] * b[k][j];
}

// CHECK-LABEL: {{^}}void scale(
// CHECK: scale_pays(
void scale(int n, double a[n][n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) a[i][j] *= 2;
}

// The range of a byte is no reason to doubt that it lies within a shorter table.
// CHECK-LABEL: {{^static .*}}look_up_guard(
// CHECK-NOT: table_last{{.*}} <= 23
// CHECK: {{^}}}
void look_up(int n, const unsigned char a[restrict n], const int table[restrict 24][24], int y[restrict n][n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) y[i][j] = table[a[i]][a[j]];
}

// The pragma frees the sum in its own loop, and no other.

// RUN: lxopt -O3 --remarks %s -o /dev/null 2>&1 | FileCheck %s
// RUN: lxopt -O3 --check %s | FileCheck --check-prefix=SAME %s

// CHECK: runs on threads as a sum in 'free_sum
// SAME: within
double reordered(int n, const double x[restrict n]) {
  double free_sum = 0;
#pragma lxopt fp(reassociate)
  for (int i = 0; i < n; i++)
    free_sum += x[i] * x[i];
  return free_sum;
}

// CHECK: a sum in 'exact_sum{{.*}}' needs --fp=reassociate, or in C '#pragma lxopt fp(reassociate)'
// SAME: bit for bit
double in_order(int n, const double x[restrict n]) {
  double exact_sum = 0;
  for (int i = 0; i < n; i++)
    exact_sum += x[i] * x[i];
  return exact_sum;
}

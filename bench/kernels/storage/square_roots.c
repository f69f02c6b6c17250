// Scalars under a `while`: Newton's iteration for each element, with the last root kept.
// sizes: n=2000000
// ranges: a=1..1000

void square_roots(int n, const double a[restrict n], double root[restrict n], double last[restrict 1]) {
  double x = 0.0;
#pragma scop
  for (int i = 0; i < n; i++) {
    x = a[i];
    while (x * x - a[i] > 1e-12 * a[i])
      x = 0.5 * (x + a[i] / x);
    root[i] = x;
  }
  last[0] = x;
#pragma endscop
}

// A first-order linear recurrence on data that fits the cache. It needs --fp=reassociate.
// sizes: turns=40000
// fixed: n=1500 decay=0.9

void smoothing(int turns, int n, double decay, const double x[restrict n], double y[restrict n]) {
#pragma scop
  for (int t = 0; t < turns; t++) {
    for (int i = 1; i < n; i++)
      y[i] = decay * y[i - 1] + x[i];
    y[0] = y[n - 1];
  }
#pragma endscop
}

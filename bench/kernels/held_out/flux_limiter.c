// Transport along a line, with slopes that the minmod rule limits.
// sizes: n=400000
// fixed: steps=100

void flux_limiter(int n, int steps, double u[restrict n], double slope[restrict n], double flux[restrict n]) {
  double left, right;
#pragma scop
  for (int t = 0; t < steps; t++) {
    for (int i = 1; i < n - 1; i++) {
      left = u[i] - u[i - 1];
      right = u[i + 1] - u[i];
      if (left * right <= 0.0)
        slope[i] = 0.0;
      else
        slope[i] = left * left < right * right ? left : right;
    }
    for (int i = 1; i < n - 1; i++)
      flux[i] = u[i] + 0.3 * slope[i];
    for (int i = 2; i < n - 1; i++)
      u[i] -= 0.4 * (flux[i] - flux[i - 1]);
  }
#pragma endscop
}

// Many independent tridiagonal systems, by the Thomas algorithm.
// sizes: systems=4000 n=2000
// ranges: diagonal=4..5

void tridiagonal(int systems, int n, const double below[restrict systems][n], double diagonal[restrict systems][n],
                 const double above[restrict systems][n], double x[restrict systems][n]) {
#pragma scop
  for (int s = 0; s < systems; s++) {
    for (int i = 1; i < n; i++) {
      double factor = below[s][i] / diagonal[s][i - 1];
      diagonal[s][i] -= factor * above[s][i - 1];
      x[s][i] -= factor * x[s][i - 1];
    }
    x[s][n - 1] /= diagonal[s][n - 1];
    for (int i = n - 2; i >= 0; i--)
      x[s][i] = (x[s][i] - above[s][i] * x[s][i + 1]) / diagonal[s][i];
  }
#pragma endscop
}

// Reused work rows: many tridiagonal systems by the Thomas algorithm, all through one scratch row.
// sizes: systems=4000 n=1000
// ranges: diagonal=3..4

void tridiagonal(int systems, int n, const double lower[restrict n], const double upper[restrict n],
                 const double diagonal[restrict systems][n], double scratch[restrict n],
                 double x[restrict systems][n]) {
  double pivot;
#pragma scop
  for (int s = 0; s < systems; s++) {
    pivot = diagonal[s][0];
    x[s][0] = x[s][0] / pivot;
    for (int i = 1; i < n; i++) {
      scratch[i] = upper[i - 1] / pivot;
      pivot = diagonal[s][i] - lower[i] * scratch[i];
      x[s][i] = (x[s][i] - lower[i] * x[s][i - 1]) / pivot;
    }
    for (int i = n - 2; i >= 0; i--)
      x[s][i] -= scratch[i + 1] * x[s][i + 1];
  }
#pragma endscop
}

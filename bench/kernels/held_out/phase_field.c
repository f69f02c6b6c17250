// Cahn and Hilliard's equation for the separation of two phases.
// sizes: n=1200
// fixed: steps=60

void phase_field(int n, int steps, double c[restrict n][n], double potential[restrict n][n]) {
#pragma scop
  for (int t = 0; t < steps; t++) {
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++)
        potential[i][j] = c[i][j] * c[i][j] * c[i][j] - c[i][j] -
                          0.5 * (c[i - 1][j] + c[i + 1][j] + c[i][j - 1] + c[i][j + 1] - 4.0 * c[i][j]);
    for (int i = 2; i < n - 2; i++)
      for (int j = 2; j < n - 2; j++)
        c[i][j] += 0.01 * (potential[i - 1][j] + potential[i + 1][j] + potential[i][j - 1] + potential[i][j + 1] - 4.0 * potential[i][j]);
  }
#pragma endscop
}

// A vortex that a fixed flow carries and viscosity spreads, by central differences.
// sizes: n=1100
// fixed: steps=40

void vorticity(int n, int steps, const double stream[restrict n][n], double w[restrict n][n], double next[restrict n][n]) {
#pragma scop
  for (int t = 0; t < steps; t++) {
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++)
        next[i][j] = w[i][j] + 0.1 * (w[i + 1][j] + w[i - 1][j] + w[i][j + 1] + w[i][j - 1] - 4.0 * w[i][j]) -
                     0.02 * ((stream[i][j + 1] - stream[i][j - 1]) * (w[i + 1][j] - w[i - 1][j]) -
                             (stream[i + 1][j] - stream[i - 1][j]) * (w[i][j + 1] - w[i][j - 1]));
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++)
        w[i][j] = next[i][j];
  }
#pragma endscop
}

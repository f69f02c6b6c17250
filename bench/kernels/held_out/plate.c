// A vibrating plate, with the biharmonic operator on thirteen points.
// sizes: n=1000
// fixed: steps=60

void plate(int n, int steps, double w[restrict n][n], double speed[restrict n][n]) {
#pragma scop
  for (int t = 0; t < steps; t++) {
    for (int i = 2; i < n - 2; i++)
      for (int j = 2; j < n - 2; j++)
        speed[i][j] -= 0.01 * (20.0 * w[i][j] - 8.0 * (w[i - 1][j] + w[i + 1][j] + w[i][j - 1] + w[i][j + 1]) +
                               2.0 * (w[i - 1][j - 1] + w[i - 1][j + 1] + w[i + 1][j - 1] + w[i + 1][j + 1]) +
                               w[i - 2][j] + w[i + 2][j] + w[i][j - 2] + w[i][j + 2]);
    for (int i = 2; i < n - 2; i++)
      for (int j = 2; j < n - 2; j++)
        w[i][j] += speed[i][j];
  }
#pragma endscop
}

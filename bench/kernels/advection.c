// First-order upwind transport in three dimensions, two half-steps at a time.
// sizes: n=160
// fixed: steps=15

void advection(int n, int steps, double c[restrict n][n][n], double next[restrict n][n][n]) {
#pragma scop
  for (int t = 0; t < steps; t++) {
    for (int i = 1; i < n; i++)
      for (int j = 1; j < n; j++)
        for (int k = 1; k < n; k++)
          next[i][j][k] = 0.4 * c[i][j][k] + 0.1 * c[i - 1][j][k] + 0.2 * c[i][j - 1][k] + 0.3 * c[i][j][k - 1];
    for (int i = 1; i < n; i++)
      for (int j = 1; j < n; j++)
        for (int k = 1; k < n; k++)
          c[i][j][k] = 0.4 * next[i][j][k] + 0.1 * next[i - 1][j][k] + 0.2 * next[i][j - 1][k] + 0.3 * next[i][j][k - 1];
  }
#pragma endscop
}

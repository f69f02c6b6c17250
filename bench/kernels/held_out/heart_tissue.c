// FitzHugh and Nagumo's excitable medium, with no flow across its borders.
// sizes: n=1000
// fixed: steps=60

void heart_tissue(int n, int steps, double v[restrict n][n], double recovery[restrict n][n], double next[restrict n][n]) {
#pragma scop
  for (int t = 0; t < steps; t++) {
    for (int i = 1; i < n - 1; i++) {
      v[i][0] = v[i][2];
      v[i][n - 1] = v[i][n - 3];
    }
    for (int j = 1; j < n - 1; j++) {
      v[0][j] = v[2][j];
      v[n - 1][j] = v[n - 3][j];
    }
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++) {
        next[i][j] = v[i][j] + 0.1 * (v[i - 1][j] + v[i + 1][j] + v[i][j - 1] + v[i][j + 1] - 4.0 * v[i][j]) +
                     0.05 * (v[i][j] - v[i][j] * v[i][j] * v[i][j] - recovery[i][j]);
        recovery[i][j] += 0.004 * (v[i][j] + 0.7 - 0.8 * recovery[i][j]);
      }
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++)
        v[i][j] = next[i][j];
  }
#pragma endscop
}

// A forward and a backward solve with incomplete factors on a grid, repeated.
// sizes: n=1200
// fixed: steps=8
// ranges: west=-0.2..0 north=-0.2..0 pivot=0.5..1

void symmetric_sweeps(int n, int steps, const double west[restrict n][n], const double north[restrict n][n],
                      const double pivot[restrict n][n], double z[restrict n][n]) {
#pragma scop
  for (int t = 0; t < steps; t++) {
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++)
        z[i][j] = (z[i][j] - west[i][j] * z[i][j - 1] - north[i][j] * z[i - 1][j]) * pivot[i][j];
    for (int i = n - 2; i > 0; i--)
      for (int j = n - 2; j > 0; j--)
        z[i][j] -= (west[i][j + 1] * z[i][j + 1] + north[i + 1][j] * z[i + 1][j]) * pivot[i][j];
  }
#pragma endscop
}

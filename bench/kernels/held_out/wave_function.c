// Schrödinger's equation in a box, with the real and imaginary parts in turn.
// sizes: n=128
// fixed: steps=30
// ranges: v=0..0.1

void wave_function(int n, int steps, const double v[restrict n][n][n], double re[restrict n][n][n], double im[restrict n][n][n]) {
#pragma scop
  for (int t = 0; t < steps; t++) {
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++)
        for (int k = 1; k < n - 1; k++)
          re[i][j][k] += (0.6 + v[i][j][k]) * im[i][j][k] - 0.1 * (im[i - 1][j][k] + im[i + 1][j][k] + im[i][j - 1][k] +
                                                                   im[i][j + 1][k] + im[i][j][k - 1] + im[i][j][k + 1]);
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++)
        for (int k = 1; k < n - 1; k++)
          im[i][j][k] -= (0.6 + v[i][j][k]) * re[i][j][k] - 0.1 * (re[i - 1][j][k] + re[i + 1][j][k] + re[i][j - 1][k] +
                                                                   re[i][j + 1][k] + re[i][j][k - 1] + re[i][j][k + 1]);
  }
#pragma endscop
}

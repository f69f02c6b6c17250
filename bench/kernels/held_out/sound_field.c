// Pressure and velocity on a staggered grid in three dimensions.
// sizes: n=140
// fixed: steps=25

void sound_field(int n, int steps, float p[restrict n][n][n], float u[restrict n][n][n], float v[restrict n][n][n],
                 float w[restrict n][n][n]) {
#pragma scop
  for (int t = 0; t < steps; t++) {
    for (int i = 0; i < n - 1; i++)
      for (int j = 0; j < n - 1; j++)
        for (int k = 0; k < n - 1; k++) {
          u[i][j][k] -= 0.3f * (p[i + 1][j][k] - p[i][j][k]);
          v[i][j][k] -= 0.3f * (p[i][j + 1][k] - p[i][j][k]);
          w[i][j][k] -= 0.3f * (p[i][j][k + 1] - p[i][j][k]);
        }
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++)
        for (int k = 1; k < n - 1; k++)
          p[i][j][k] -= 0.3f * (u[i][j][k] - u[i - 1][j][k] + v[i][j][k] - v[i][j - 1][k] + w[i][j][k] - w[i][j][k - 1]);
  }
#pragma endscop
}

// Heat in a solid whose conductivity differs from face to face.
// sizes: n=160
// fixed: steps=20
// ranges: kx=0..0.15 ky=0..0.15 kz=0..0.15

void conduction(int n, int steps, const float kx[restrict n][n][n], const float ky[restrict n][n][n],
                const float kz[restrict n][n][n], float u[restrict n][n][n], float next[restrict n][n][n]) {
#pragma scop
  for (int t = 0; t < steps; t++) {
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++)
        for (int k = 1; k < n - 1; k++)
          next[i][j][k] = u[i][j][k] + kx[i][j][k] * (u[i + 1][j][k] - u[i][j][k]) - kx[i - 1][j][k] * (u[i][j][k] - u[i - 1][j][k]) +
                          ky[i][j][k] * (u[i][j + 1][k] - u[i][j][k]) - ky[i][j - 1][k] * (u[i][j][k] - u[i][j - 1][k]) +
                          kz[i][j][k] * (u[i][j][k + 1] - u[i][j][k]) - kz[i][j][k - 1] * (u[i][j][k] - u[i][j][k - 1]);
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++)
        for (int k = 1; k < n - 1; k++)
          u[i][j][k] = next[i][j][k];
  }
#pragma endscop
}

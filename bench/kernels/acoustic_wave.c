// PDE solvers: the 3-D wave equation in a varying medium, fourth order in space and leapfrog in time.
// sizes: steps=12 n=180
// ranges: courant=0.05..0.2

void acoustic_wave(int steps, int n, const float courant[restrict n][n][n], float p[restrict n][n][n],
                   float q[restrict n][n][n]) {
#pragma scop
  for (int t = 0; t < steps; t++) {
    for (int z = 2; z < n - 2; z++)
      for (int y = 2; y < n - 2; y++)
        for (int x = 2; x < n - 2; x++)
          q[z][y][x] = 2.0f * p[z][y][x] - q[z][y][x] + courant[z][y][x] * (-7.5f * p[z][y][x] +
              4.0f / 3.0f * (p[z - 1][y][x] + p[z + 1][y][x] + p[z][y - 1][x] + p[z][y + 1][x] + p[z][y][x - 1] + p[z][y][x + 1]) -
              1.0f / 12.0f * (p[z - 2][y][x] + p[z + 2][y][x] + p[z][y - 2][x] + p[z][y + 2][x] + p[z][y][x - 2] + p[z][y][x + 2]));
    for (int z = 2; z < n - 2; z++)
      for (int y = 2; y < n - 2; y++)
        for (int x = 2; x < n - 2; x++)
          p[z][y][x] = 2.0f * q[z][y][x] - p[z][y][x] + courant[z][y][x] * (-7.5f * q[z][y][x] +
              4.0f / 3.0f * (q[z - 1][y][x] + q[z + 1][y][x] + q[z][y - 1][x] + q[z][y + 1][x] + q[z][y][x - 1] + q[z][y][x + 1]) -
              1.0f / 12.0f * (q[z - 2][y][x] + q[z + 2][y][x] + q[z][y - 2][x] + q[z][y + 2][x] + q[z][y][x - 2] + q[z][y][x + 2]));
  }
#pragma endscop
}

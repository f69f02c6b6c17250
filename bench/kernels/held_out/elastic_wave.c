// Velocities and stresses on a staggered grid.
// sizes: n=900
// fixed: steps=60
// ranges: mu=0.05..0.1 lambda=0.05..0.1

void elastic_wave(int n, int steps, const float mu[restrict n][n], const float lambda[restrict n][n], float vx[restrict n][n],
                  float vz[restrict n][n], float xx[restrict n][n], float zz[restrict n][n], float xz[restrict n][n]) {
#pragma scop
  for (int t = 0; t < steps; t++) {
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++) {
        vx[i][j] += 0.5f * (xx[i][j + 1] - xx[i][j] + xz[i][j] - xz[i - 1][j]);
        vz[i][j] += 0.5f * (xz[i][j] - xz[i][j - 1] + zz[i + 1][j] - zz[i][j]);
      }
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++) {
        xx[i][j] += (lambda[i][j] + 2.0f * mu[i][j]) * (vx[i][j] - vx[i][j - 1]) + lambda[i][j] * (vz[i][j] - vz[i - 1][j]);
        zz[i][j] += (lambda[i][j] + 2.0f * mu[i][j]) * (vz[i][j] - vz[i - 1][j]) + lambda[i][j] * (vx[i][j] - vx[i][j - 1]);
        xz[i][j] += mu[i][j] * (vx[i + 1][j] - vx[i][j] + vz[i][j + 1] - vz[i][j]);
      }
  }
#pragma endscop
}

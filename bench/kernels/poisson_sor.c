// PDE solvers: successive over-relaxation for the 3-D Poisson equation.
// sizes: sweeps=20 n=120
// fixed: omega=1.5

void poisson_sor(int sweeps, int n, double omega, const double f[restrict n][n][n],
                 double u[restrict n][n][n]) {
#pragma scop
  for (int s = 0; s < sweeps; s++)
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++)
        for (int k = 1; k < n - 1; k++)
          u[i][j][k] = (1.0 - omega) * u[i][j][k] +
                       omega / 6.0 * (u[i - 1][j][k] + u[i + 1][j][k] + u[i][j - 1][k] + u[i][j + 1][k] +
                                      u[i][j][k - 1] + u[i][j][k + 1] - f[i][j][k]);
#pragma endscop
}

// PDE solvers: the Gray-Scott reaction and diffusion of two species, by explicit Euler steps.
// sizes: steps=30 n=1200
// fixed: du=0.16 dv=0.08 feed=0.035 decay=0.1 dt=0.5
// ranges: u=0.5..1 v=0..0.3

void gray_scott(int steps, int n, double du, double dv, double feed, double decay, double dt,
                double u[restrict n][n], double v[restrict n][n], double next_u[restrict n][n],
                double next_v[restrict n][n]) {
#pragma scop
  for (int t = 0; t < steps; t++) {
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++) {
        next_u[i][j] = u[i][j] + dt * (du * (u[i - 1][j] + u[i + 1][j] + u[i][j - 1] + u[i][j + 1] - 4.0 * u[i][j]) -
                                       u[i][j] * v[i][j] * v[i][j] + feed * (1.0 - u[i][j]));
        next_v[i][j] = v[i][j] + dt * (dv * (v[i - 1][j] + v[i + 1][j] + v[i][j - 1] + v[i][j + 1] - 4.0 * v[i][j]) +
                                       u[i][j] * v[i][j] * v[i][j] - decay * v[i][j]);
      }
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++) {
        u[i][j] = next_u[i][j];
        v[i][j] = next_v[i][j];
      }
  }
#pragma endscop
}

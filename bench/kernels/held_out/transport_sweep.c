// Particles that stream across a grid in several directions, each cell fed by its upwind neighbours.
// sizes: n=700
// fixed: directions=24
// ranges: along=0.1..0.5 across=0.1..0.5 absorption=1..2

void transport_sweep(int n, int directions, const double along[restrict directions], const double across[restrict directions],
                     const double absorption[restrict n][n], const double source[restrict n][n],
                     double flux[restrict directions][n][n], double total[restrict n][n]) {
#pragma scop
  for (int d = 0; d < directions; d++)
    for (int i = 1; i < n; i++)
      for (int j = 1; j < n; j++) {
        flux[d][i][j] = (source[i][j] + along[d] * flux[d][i - 1][j] + across[d] * flux[d][i][j - 1]) / (absorption[i][j] + along[d] + across[d]);
        total[i][j] += flux[d][i][j];
      }
#pragma endscop
}

// The linear shallow-water equations on a staggered grid.
// sizes: steps=60 n=1100
// fixed: gravity=0.1 depth=0.2

void shallow_water(int steps, int n, double gravity, double depth, double level[restrict n][n],
                   double east[restrict n][n], double north[restrict n][n]) {
#pragma scop
  for (int t = 0; t < steps; t++) {
    for (int i = 0; i < n - 1; i++)
      for (int j = 0; j < n - 1; j++) {
        east[i][j] -= gravity * (level[i][j + 1] - level[i][j]);
        north[i][j] -= gravity * (level[i + 1][j] - level[i][j]);
      }
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++)
        level[i][j] -= depth * (east[i][j] - east[i][j - 1] + north[i][j] - north[i - 1][j]);
  }
#pragma endscop
}

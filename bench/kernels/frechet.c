// The discrete Fréchet distance, squared, between the prefixes of two curves in the plane.
// sizes: n=3000 m=3000

void frechet(int n, int m, const float px[restrict n], const float py[restrict n], const float qx[restrict m],
             const float qy[restrict m], float leash[restrict n][m]) {
  float gap, least;
#pragma scop
  for (int i = 1; i < n; i++)
    for (int j = 1; j < m; j++) {
      gap = (px[i] - qx[j]) * (px[i] - qx[j]) + (py[i] - qy[j]) * (py[i] - qy[j]);
      least = leash[i - 1][j] < leash[i][j - 1] ? leash[i - 1][j] : leash[i][j - 1];
      least = leash[i - 1][j - 1] < least ? leash[i - 1][j - 1] : least;
      leash[i][j] = gap > least ? gap : least;
    }
#pragma endscop
}

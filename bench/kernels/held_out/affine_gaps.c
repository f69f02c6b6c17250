// Global alignment in which opening a gap costs more than extending it.
// sizes: n=2500 m=3000
// ranges: a=0..4 b=0..4

void affine_gaps(int n, int m, const char a[restrict n], const char b[restrict m], int best[restrict n][m], int down[restrict n][m],
                 int right[restrict n][m]) {
  int diagonal, gap;
#pragma scop
  for (int i = 1; i < n; i++)
    for (int j = 1; j < m; j++) {
      down[i][j] = down[i - 1][j] - 1 > best[i - 1][j] - 5 ? down[i - 1][j] - 1 : best[i - 1][j] - 5;
      right[i][j] = right[i][j - 1] - 1 > best[i][j - 1] - 5 ? right[i][j - 1] - 1 : best[i][j - 1] - 5;
      diagonal = best[i - 1][j - 1] + (a[i] == b[j] ? 2 : -3);
      gap = down[i][j] > right[i][j] ? down[i][j] : right[i][j];
      best[i][j] = diagonal > gap ? diagonal : gap;
    }
#pragma endscop
}

// The Smith-Waterman scores of two sequences, with a linear penalty for gaps.
// sizes: m=5500 n=5500
// fixed: gap=2
// ranges: a=0..4 b=0..4 score=0..1

void local_alignment(int m, int n, int gap, const char a[restrict m], const char b[restrict n],
                     short score[restrict m + 1][n + 1]) {
#pragma scop
  for (int i = 1; i <= m; i++)
    for (int j = 1; j <= n; j++) {
      int best = score[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 3 : -3);
      if (score[i - 1][j] - gap > best)
        best = score[i - 1][j] - gap;
      if (score[i][j - 1] - gap > best)
        best = score[i][j - 1] - gap;
      score[i][j] = best > 0 ? best : 0;
    }
#pragma endscop
}

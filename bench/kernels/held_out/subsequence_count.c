// In how many ways each prefix of a pattern is a subsequence of each prefix of a text.
// sizes: n=4000 m=3000
// ranges: text=0..4 pattern=0..4

void subsequence_count(int n, int m, const char text[restrict n], const char pattern[restrict m], unsigned ways[restrict m][n]) {
#pragma scop
  for (int p = 1; p < m; p++)
    for (int t = 1; t < n; t++) {
      ways[p][t] = ways[p][t - 1];
      if (text[t] == pattern[p])
        ways[p][t] += ways[p - 1][t - 1];
    }
#pragma endscop
}

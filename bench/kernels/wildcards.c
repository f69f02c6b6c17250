// Which prefixes of a text match which prefixes of a pattern, where 0 stands for any run.
// sizes: n=6000 m=3000
// ranges: text=1..4 pattern=0..4 matches=0..2

void wildcards(int n, int m, const char text[restrict n], const char pattern[restrict m], unsigned char matches[restrict n][m]) {
#pragma scop
  for (int i = 1; i < n; i++)
    for (int j = 1; j < m; j++)
      matches[i][j] = pattern[j] == 0 ? matches[i - 1][j] | matches[i][j - 1] : matches[i - 1][j - 1] & (text[i] == pattern[j]);
#pragma endscop
}

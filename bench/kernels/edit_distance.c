// Dynamic programming: the Levenshtein distance between all prefixes of two DNA strings.
// sizes: m=6500 n=6500
// ranges: a=0..4 b=0..4

#define MIN(x, y) ((x) < (y) ? (x) : (y))

void edit_distance(int m, int n, const char a[restrict m], const char b[restrict n],
                   int d[restrict m + 1][n + 1]) {
#pragma scop
  for (int i = 0; i <= m; i++)
    d[i][0] = i;
  for (int j = 0; j <= n; j++)
    d[0][j] = j;
  for (int i = 1; i <= m; i++)
    for (int j = 1; j <= n; j++)
      d[i][j] = MIN(MIN(d[i - 1][j], d[i][j - 1]) + 1, d[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1));
#pragma endscop
}

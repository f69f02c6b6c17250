// The forward probabilities of all alignments of two sequences.
// sizes: n=1500 m=1500
// ranges: a=0..4 b=0..4 match=0.5..1 insertion=0.5..1 deletion=0.5..1

void pair_hmm(int n, int m, const char a[restrict n], const char b[restrict m], double match[restrict n][m],
              double insertion[restrict n][m], double deletion[restrict n][m]) {
#pragma scop
  for (int i = 1; i < n; i++)
    for (int j = 1; j < m; j++) {
      match[i][j] = (a[i] == b[j] ? 1.6 : 0.8) * (0.9 * match[i - 1][j - 1] + 0.6 * (insertion[i - 1][j - 1] + deletion[i - 1][j - 1]));
      insertion[i][j] = 0.05 * match[i - 1][j] + 0.4 * insertion[i - 1][j];
      deletion[i][j] = 0.05 * match[i][j - 1] + 0.4 * deletion[i][j - 1];
    }
#pragma endscop
}

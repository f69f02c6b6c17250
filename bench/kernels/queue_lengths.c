// The distribution of a sum of independent counts, one convolution for each term.
// sizes: terms=400 n=8000
// fixed: most=24
// ranges: chance=0..0.083 p=0..1

void queue_lengths(int terms, int n, int most, const double chance[restrict terms][most], double p[restrict terms][n]) {
#pragma scop
  for (int t = 1; t < terms; t++)
    for (int total = 0; total < n; total++) {
      p[t][total] = 0.0;
      for (int k = 0; k < most; k++)
        if (k <= total)
          p[t][total] += chance[t][k] * p[t - 1][total - k];
    }
#pragma endscop
}

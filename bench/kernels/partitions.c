// In how many ways each number is a sum of so many parts.
// sizes: n=5000 parts=2500

void partitions(int n, int parts, unsigned ways[restrict n][parts]) {
#pragma scop
  for (int total = 1; total < n; total++)
    for (int k = 1; k < parts; k++)
      if (k <= total)
        ways[total][k] = ways[total - 1][k - 1] + ways[total - k][k];
#pragma endscop
}

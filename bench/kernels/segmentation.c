// The cheapest way to cut each prefix of a sequence into a given number of segments.
// sizes: n=1500
// fixed: segments=40
// ranges: cost=0..1000 best=0..100000

void segmentation(int n, int segments, const int cost[restrict n][n], int best[restrict segments][n]) {
#pragma scop
  for (int s = 1; s < segments; s++)
    for (int end = 1; end < n; end++)
      for (int start = 0; start < end; start++)
        best[s][end] = best[s - 1][start] + cost[start][end] < best[s][end] ? best[s - 1][start] + cost[start][end] : best[s][end];
#pragma endscop
}

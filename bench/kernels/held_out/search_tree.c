// The cheapest binary search tree for each range of keys.
// sizes: n=1100

void search_tree(int n, const int weight[restrict n][n], int cost[restrict n][n]) {
#pragma scop
  for (int i = n - 2; i >= 0; i--)
    for (int j = i + 1; j < n; j++) {
      cost[i][j] = 1000000000;
      for (int r = i; r < j; r++)
        cost[i][j] = cost[i][r] + cost[r + 1][j] < cost[i][j] ? cost[i][r] + cost[r + 1][j] : cost[i][j];
      cost[i][j] += weight[i][j];
    }
#pragma endscop
}

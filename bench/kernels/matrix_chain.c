// Dynamic programming: the fewest multiplications that give each product of consecutive matrices.
// sizes: n=900
// ranges: side=2..64

#define MIN(x, y) ((x) < (y) ? (x) : (y))

void matrix_chain(int n, const int side[restrict n + 1], int cost[restrict n][n]) {
#pragma scop
  for (int i = 0; i < n; i++)
    cost[i][i] = 0;
  for (int span = 1; span < n; span++)
    for (int i = 0; i < n - span; i++) {
      cost[i][i + span] = 2000000000;
      for (int k = i; k < i + span; k++)
        cost[i][i + span] = MIN(cost[i][i + span],
                                cost[i][k] + cost[k + 1][i + span] + side[i] * side[k + 1] * side[i + span + 1]);
    }
#pragma endscop
}

// Dynamic programming: dynamic time warping between two sequences of feature vectors.
// sizes: m=3200 n=3200
// fixed: features=13

#include <math.h>

#define MIN(x, y) ((x) < (y) ? (x) : (y))

void time_warp(int m, int n, int features, const double a[restrict m][features],
               const double b[restrict n][features], double cost[restrict m + 1][n + 1]) {
#pragma scop
  for (int i = 1; i <= m; i++)
    cost[i][0] = 1e6;
  for (int j = 1; j <= n; j++)
    cost[0][j] = 1e6;
  cost[0][0] = 0.0;
  for (int i = 1; i <= m; i++)
    for (int j = 1; j <= n; j++) {
      cost[i][j] = 0.0;
      for (int k = 0; k < features; k++)
        cost[i][j] += (a[i - 1][k] - b[j - 1][k]) * (a[i - 1][k] - b[j - 1][k]);
      cost[i][j] = sqrt(cost[i][j]) + MIN(MIN(cost[i - 1][j], cost[i][j - 1]), cost[i - 1][j - 1]);
    }
#pragma endscop
}

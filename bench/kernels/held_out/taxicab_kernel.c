// The city-block distance between every two rows of a table.
// sizes: n=1500
// fixed: features=100

#include <math.h>

void taxicab_kernel(int n, int features, const double x[restrict n][features], double distance[restrict n][n]) {
#pragma scop
  for (int i = 0; i < n; i++)
    for (int j = 0; j <= i; j++) {
      distance[i][j] = 0.0;
      for (int k = 0; k < features; k++)
        distance[i][j] += fabs(x[i][k] - x[j][k]);
    }
#pragma endscop
}

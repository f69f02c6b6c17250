// Two coupled sweeps: no loop is parallel, but the diagonals are independent.
// sizes: n=2000

#include <math.h>

void partition(int n, double x[restrict n][n], double y[restrict n][n]) {
#pragma scop
  for (int i = 1; i < n; i++)
    for (int j = 1; j < n; j++) {
      x[i][j] = sin(x[i][j] + y[i - 1][j]);
      y[i][j] = cos(y[i][j] + x[i][j - 1]);
    }
#pragma endscop
}

// The position of the least value of a function that is dear to compute.
// sizes: n=6000000

#include <math.h>

void least_residual(int n, const double x[restrict n], double least[restrict 1], int at[restrict 1]) {
#pragma scop
  for (int i = 0; i < n; i++) {
    double residual = sin(3 * x[i]) * cos(x[i]) - 2;
    if (residual < least[0]) {
      least[0] = residual;
      at[0] = i;
    }
  }
#pragma endscop
}

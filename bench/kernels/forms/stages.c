// Two filters that are not linear, of which the second takes the first as its input. Each solves an implicit equation
// for every sample, which is too long a chain for one core to overlap with the other.
// sizes: n=300000

#include <math.h>

void stages(int n, const double x[restrict n], double a[restrict n], double b[restrict n]) {
#pragma scop
  for (int i = 1; i < n; i++) {
    a[i] = a[i - 1];
    for (int k = 0; k < 16; k++)
      a[i] = x[i] + 0.5 * sin(a[i] + a[i - 1]);
    b[i] = b[i - 1];
    for (int k = 0; k < 16; k++)
      b[i] = a[i] + 0.5 * sin(b[i] + b[i - 1]);
  }
#pragma endscop
}

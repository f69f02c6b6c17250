// A prefix sum of integers that are dear to compute.
// sizes: n=6000000

#include <math.h>

void running_count(int n, const double x[restrict n], int total[restrict n]) {
#pragma scop
  for (int i = 1; i < n; i++)
    total[i] = total[i - 1] + (int)(100 * sin(x[i]) * cos(3 * x[i]));
#pragma endscop
}

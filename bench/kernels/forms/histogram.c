// Counts of the phases of complex samples.
// sizes: n=4000000

#include <math.h>

void histogram(int n, const double re[restrict n], const double im[restrict n], int count[restrict 64]) {
#pragma scop
  for (int i = 0; i < n; i++)
    count[(int)(32 + 10 * atan2(im[i], re[i])) & 63] += 1;
#pragma endscop
}

// The second statement feeds the first one of the next iteration.
// sizes: n=4000000

#include <math.h>

void alignment(int n, double a[restrict n], const double b[restrict n], double c[restrict n]) {
#pragma scop
  for (int i = 1; i < n; i++) {
    a[i] = sin(b[i] + c[i - 1]);
    c[i] = cos(b[i]);
  }
#pragma endscop
}

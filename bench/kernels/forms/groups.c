// A recurrence that only one thread can run, and beside it a loop that any number can share.
// sizes: n=2000000 m=4000000

#include <math.h>

void groups(int n, int m, double a[restrict n], double b[restrict m]) {
#pragma scop
  for (int i = 1; i < n; i++)
    a[i] = 0.5 * sin(a[i - 1] + a[i]);
  for (int i = 0; i < m; i++)
    b[i] = exp(cos(b[i]));
#pragma endscop
}

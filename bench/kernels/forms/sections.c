// Two recurrences that are not linear and share nothing, and one that needs the results of both.
// sizes: n=3000000 m=3000001

#include <math.h>

void sections(int n, int m, double a[restrict n], double b[restrict m], double c[restrict 100]) {
#pragma scop
  for (int i = 1; i < n; i++)
    a[i] = 0.5 * sin(a[i - 1] + a[i]);
  for (int i = m - 2; i >= 0; i--)
    b[i] = 0.5 * cos(b[i + 1] - b[i]);
  for (int i = 1; i < 100; i++)
    c[i] = c[i - 1] * a[n - 1] + b[0];
#pragma endscop
}

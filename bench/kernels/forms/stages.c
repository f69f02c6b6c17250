// Two recurrences that are not linear, of which the second takes the first as its input.
// sizes: n=1000000

#include <math.h>

void stages(int n, const double x[restrict n], double a[restrict n], double b[restrict n]) {
#pragma scop
  for (int i = 1; i < n; i++) {
    a[i] = sin(cos(sin(cos(a[i - 1] + x[i]))));
    b[i] = sin(cos(sin(cos(b[i - 1] + a[i]))));
  }
#pragma endscop
}

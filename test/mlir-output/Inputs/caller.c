#include <stdio.h>

#include "kernel.h"

double half(int8_t x) { return x / 2.0; }

int main(void) {
  double a[4], b[2] = {1 + 0x1p-30, 1 + 0x1p-30};
  kernel(2, -8, a, b);
  printf("%g %g %g %g\n%g %g\n", a[0], a[1], a[2], a[3], b[0], b[1]);
}

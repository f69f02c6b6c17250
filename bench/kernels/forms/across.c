// A short recurrence between two long computations that need no other iteration.
// sizes: n=3000000

#include <math.h>

void across(int n, const double x[restrict n], double state[restrict n], double y[restrict n]) {
#pragma scop
  for (int i = 1; i < n; i++) {
    double drive = sin(x[i]) * cos(2 * x[i]);
    state[i] = 0.25 * state[i - 1] * state[i - 1] + 0.5 * drive;
    y[i] = exp(state[i]) * drive;
  }
#pragma endscop
}

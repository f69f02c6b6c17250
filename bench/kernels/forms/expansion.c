// A scalar state that is cheap to advance, and dear to observe.
// sizes: n=2000000

#include <math.h>

void expansion(int n, const double x[restrict n], double y[restrict n]) {
#pragma scop
  double state = 0;
  for (int i = 0; i < n; i++) {
    state = 0.25 * state * state + 0.5 * x[i];
    y[i] = sin(state) * exp(x[i]) + atan2(cos(state), erf(x[i])) + pow(2 + state, x[i]);
  }
#pragma endscop
}

/* Multiplies a matrix by twice the identity. */
#include <stdio.h>

enum { N = 200 };
static double a[N * N], b[N * N], c[N * N];
void multiply(int n, double *c, const double *a, const double *b);

int main(void) {
  int wrong = 0;
  for (int i = 0; i < N * N; i++) a[i] = i / 7.0, b[i] = i % (N + 1) ? 0 : 2;
  multiply(N, c, a, b);
  for (int i = 0; i < N * N; i++) wrong += c[i] != 2 * a[i];
  printf("%d elements are wrong\n", wrong);
  return wrong != 0;
}

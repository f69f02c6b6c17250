#include <stdint.h>
#include <stdio.h>

void kernel(int64_t N, double *A);

int main(void) {
  double A[40];
  for (int i = 0; i < 40; i++) A[i] = (i * 7 % 23) / 11.0;
  kernel(5, A);
  for (int i = 0; i < 40; i++) printf("%a\n", A[i]);
}

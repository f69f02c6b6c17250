// Runs the kernels with an allocator that has nothing but small blocks, and prints a checksum.

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { SIZE = 400 };

void product(int64_t, double *, double *), running_sum(int64_t, double *, double *), wavefront(int64_t, double *, double *);

static double a[SIZE * SIZE], c[SIZE * SIZE];

void *scarce(size_t bytes) { return bytes < 1000 ? malloc(bytes) : NULL; }

int main(void) {
  for (int i = 0; i < SIZE * SIZE; i++) a[i] = i % 7 * 0.1;
  product(SIZE, a, c);
  running_sum(SIZE, a, c);
  wavefront(SIZE, a, c);
  double sum = 0;
  for (int i = 0; i < SIZE * SIZE; i++) sum += c[i];
  printf("%a\n", sum);
}

// Strict results depend on no flag, in the kernel or in the original text, and code outside regions keeps its own.
// RUN: lxopt -O3 --outline %s -o %t.c
// RUN: gcc -ffp-contract=off %s -o %t && %t > %t.rounded
// RUN: gcc -O2 -march=native -Wall -Wshadow -Wpedantic -Werror -fopenmp %t.c -o %t && %t | diff %t.rounded -
// RUN: %clang -O2 -march=native -Wall -Wshadow -Werror %t.c -o %t && %t | diff %t.rounded -
// RUN: %clang -O2 -march=native -ffp-contract=fast %t.c -o %t && %t | grep -v macro > %t.fast
// RUN: grep -v macro %t.rounded | diff - %t.fast
// RUN: gcc -O2 -march=native %s -o %t && %t outside > %t.outside
// RUN: gcc -O2 -march=native %t.c -o %t && %t outside | diff %t.outside -
#include <stdio.h>

#define MULTIPLY_ADD(a, b, c) ((a) * (b) + (c))
#define PLUS_ONE 1 + x[i]

__attribute__((noinline)) double spelled(int n, double *to, const double *x, double c) {
  for (int i = 0; i < n; i++) {
    to[i] *= x[i];
    to[i] += c + x[i] * x[i] * c;
  }
  return x[n] * x[n] + c;
}

__attribute__((noinline)) double in_macro(int n, double *to, const double *x, double c) {
  for (int i = 0; i < n; i++) to[i] = MULTIPLY_ADD(x[i], x[i], c) + (PLUS_ONE * c);
  return x[n] * x[n] + c;
}

int main(int count, char **words) {
  double (*functions[])(int, double *, const double *, double) = {spelled, in_macro};
  for (int k = 0; k < 4; k++) {
    double data[200], outside;
    unsigned long long hash = 0, bits;
    for (int i = 0; i < 200; i++) data[i] = 1 + i / 997.0;
    outside = functions[k / 2](90, data + (k % 2 ? 1 : 100), data, -1.1);
    for (int i = 0; i < 200; i++) __builtin_memcpy(&bits, data + i, 8), hash = hash * 31 + bits;
    if (count > 1 && k % 2 == 0) printf("%s %a\n", words[1], outside);
    if (count == 1) printf("%s %llx\n", k / 2 ? "macro" : "spelled", hash);
  }
}

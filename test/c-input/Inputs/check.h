/* Data for the tests, and CASE, which runs a statement on fresh data and prints a hash of the outcome. */
#include <math.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct { double x[4096], y[4096], z[4096]; float f[4096]; int p[4096]; unsigned char q[4096]; } data;
#define X (data.x + 1024)
#define Y (data.y + 1024)
#define Z (data.z + 1024)
#define F (data.f + 1024)
#define P (data.p + 1024)
#define Q (data.q + 1024)

unsigned long long hash;
int kernels, originals;

int count(int holds) {
  __atomic_add_fetch(holds ? &kernels : &originals, 1, __ATOMIC_RELAXED);
  return holds;
}

void note(double value) {
  unsigned long long bits = 1;
  if (value == value) memcpy(&bits, &value, sizeof bits);
  hash = (hash ^ bits ^ hash >> 29) * 1099511628211ull;
}

void begin(void) {
  for (int i = 0; i < 4096; i++) {
    data.x[i] = (i % 19 - 7) / 7.0, data.y[i] = (i % 23 + 1) / 9.0, data.z[i] = i % 5, data.f[i] = (float)(i % 11) / 3;
    data.p[i] = i * 7 % 13 - 3, data.q[i] = (unsigned char)(i * 37);
  }
  hash = 0, kernels = originals = 0;
}

void end(const char *name) {
  for (int i = 0; i < 4096; i++)
    note(data.x[i]), note(data.y[i]), note(data.z[i]), note(data.f[i]), note(data.p[i]), note(data.q[i]);
  printf("%s: %llx %s\n", name, hash, kernels ? originals ? "both" : "kernel" : originals ? "original" : "untouched");
}

#define CASE(name, ...) (begin(), __VA_ARGS__, end(#name))

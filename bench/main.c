/* The main program of every kernel: fills its arrays, times one call, and prints the seconds.
 *
 * Given any argument, it then writes each array that the kernel may change, as doubles: the size of
 * an element (0 for integers), their number, and their values.
 *
 * The harness writes call.h from the kernel's signature and header. Scalars are set here, in another
 * translation unit, so no compiler of the kernel knows them. */

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>

#include "call.h"

/* Uniform in [0, 1), from a linear congruential generator. */
static double uniform(void) {
  static uint64_t state = 1;
  state = state * 6364136223846793005u + 1442695040888963407u;
  return (double)(state >> 11) / (double)(1ull << 53);
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static void *allocate(size_t bytes) {
  void *memory;
  if (posix_memalign(&memory, 64, bytes) != 0) {
    fputs("out of memory\n", stderr);
    exit(1);
  }
  return memory;
}

static void put(double value) {
  fwrite_unlocked(&value, sizeof value, 1, stdout);
}

#define SCALAR(type, name, value) type name = value;

#define ARRAY(type, name, dimensions, least, bound)                  \
  size_t name##_count = sizeof(type dimensions) / sizeof(type);      \
  void *name = allocate(name##_count * sizeof(type));                \
  for (size_t cell = 0; cell < name##_count; cell++)                 \
    ((type *)name)[cell] = (type)(least + (bound - least) * uniform());

#define RESULT(type, name)                                           \
  put((type)0.5 == 0 ? 0 : sizeof(type));                            \
  put((double)name##_count);                                         \
  for (size_t cell = 0; cell < name##_count; cell++)                 \
    put(((type *)name)[cell]);

int main(int argc, char **argv) {
  (void)argv;
  /* Some kernels keep whole images in local arrays. */
  struct rlimit stack;
  getrlimit(RLIMIT_STACK, &stack);
  stack.rlim_cur = stack.rlim_max;
  setrlimit(RLIMIT_STACK, &stack);
  ARGUMENTS
  double call_start = now();
  CALL;
  printf("%.9f\n", now() - call_start);
  if (argc > 1) {
    RESULTS
  }
  return 0;
}

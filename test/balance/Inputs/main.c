// Counts the instances that each thread runs, and prints by how much the most exceed the fewest.

#include <omp.h>
#include <stdint.h>
#include <stdio.h>

enum { SIZE = 600, MOST_THREADS = 8, PADDING = 16 };

void lower(int64_t, double *), upper(int64_t, double *), pyramid(int64_t, double *);

static long counts[MOST_THREADS][PADDING];
static double matrix[SIZE * SIZE];

double visit(double value) {
  counts[omp_get_thread_num()][0]++;
  return value + 1;
}

static void report(const char *name, void (*kernel)(int64_t, double *)) {
  kernel(SIZE, matrix);
  long fewest = counts[0][0], most = 0;
  for (int thread = 0; thread < omp_get_max_threads(); thread++) {
    long own = counts[thread][0];
    fewest = own < fewest ? own : fewest;
    most = own > most ? own : most;
    counts[thread][0] = 0;
  }
  printf("%s: %.2f%%\n", name, 100.0 * (most - fewest) / most);
}

int main(void) {
  report("lower", lower);
  report("upper", upper);
  report("pyramid", pyramid);
}

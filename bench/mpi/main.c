/* Times each kernel three ways, on data that is already in place, and checks that all three give the same bits. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernels.h"
#include "serial.h"
#include "textbook.h"

enum { HEAT, ELIMINATE, MULTIPLY, ADI, KERNELS };
enum { TEXTBOOK, SERIAL, SPMD, WAYS };
enum { REPEATS = 3 };

static const struct {
  const char *name;
  int arrays;
  long steps, n;
  void (*textbook)(long, long, double **);
} kernels[KERNELS] = {
  {"heat", 2, 32, 3000, textbook_heat},
  {"eliminate", 1, 0, 2000, textbook_eliminate},
  {"multiply", 3, 0, 1400, textbook_multiply},
  {"adi", 3, 8, 2000, textbook_adi},
};

static int rank, ranks;

/* Keeps the pivots and the divisors of the sweeps well away from zero. */
static double first_value(int kernel, int array, long i, long j) {
  double noise = (double)((i * 31 + j * 17 + array * 7) % 101) / 101;
  if (kernel == ELIMINATE) return noise + (i == j) * kernels[kernel].n;
  return kernel == ADI && array == 1 ? 20 + noise : noise;
}

static void find_extents(int kernel, int way, lxopt_extent e[3][2]) {
  long steps = kernels[kernel].steps, n = kernels[kernel].n, size = (n + ranks - 1) / ranks;
  long last = (rank + 1) * size < n ? (rank + 1) * size - 1 : n - 1;
  for (int a = 0; a < 3; a++) {
    e[a][0] = e[a][1] = (lxopt_extent){n, 0, 0, 1, 1, 1, 0, n - 1};
    if (way == SERIAL && rank > 0) e[a][0].size = 0;
    if (way == TEXTBOOK) e[a][0] = (lxopt_extent){size + 2, rank * size - 1, 0, 1, 1, 1, rank * size, last};
    if (way == TEXTBOOK && kernel == ELIMINATE) e[a][0] = (lxopt_extent){size + 2, -1, rank, 1, ranks, 1, 0, n - 1};
  }
  if (way == SPMD && kernel == HEAT) heat_extents(MPI_COMM_WORLD, steps, n, e[0], e[1]);
  if (way == SPMD && kernel == ELIMINATE) eliminate_extents(MPI_COMM_WORLD, n, e[0]);
  if (way == SPMD && kernel == MULTIPLY) multiply_extents(MPI_COMM_WORLD, n, e[0], e[1], e[2]);
  if (way == SPMD && kernel == ADI) adi_extents(MPI_COMM_WORLD, steps, n, e[0], e[1], e[2]);
}

static void call(int kernel, int way, double **a) {
  long steps = kernels[kernel].steps, n = kernels[kernel].n;
  if (way == TEXTBOOK) kernels[kernel].textbook(steps, n, a);
  if (way == SERIAL && rank == 0 && kernel == HEAT) heat_serial(steps, n, a[0], a[1]);
  if (way == SERIAL && rank == 0 && kernel == ELIMINATE) eliminate_serial(n, a[0]);
  if (way == SERIAL && rank == 0 && kernel == MULTIPLY) multiply_serial(n, a[0], a[1], a[2]);
  if (way == SERIAL && rank == 0 && kernel == ADI) adi_serial(steps, n, a[0], a[1], a[2]);
  if (way == SPMD && kernel == HEAT) heat_local(MPI_COMM_WORLD, steps, n, a[0], a[1]);
  if (way == SPMD && kernel == ELIMINATE) eliminate_local(MPI_COMM_WORLD, n, a[0]);
  if (way == SPMD && kernel == MULTIPLY) multiply_local(MPI_COMM_WORLD, n, a[0], a[1], a[2]);
  if (way == SPMD && kernel == ADI) adi_local(MPI_COMM_WORLD, steps, n, a[0], a[1], a[2]);
}

/* Fills the elements that this rank owns, or else gives their checksum. */
static uint64_t visit(int kernel, int array, const lxopt_extent e[2], double *part, int fills) {
  uint64_t sum = 0, bits;
  int64_t i, j;
  for (int64_t p = 0; p < e[0].size; p++)
    for (int64_t q = 0, owns_row = lxopt_owns(&e[0], p, &i); owns_row && q < e[1].size; q++) {
      if (!lxopt_owns(&e[1], q, &j)) continue;
      if (fills) part[p * e[1].size + q] = first_value(kernel, array, i, j);
      memcpy(&bits, &part[p * e[1].size + q], sizeof bits);
      sum += bits * (2 * (i * kernels[kernel].n + j) + 1);
    }
  return sum;
}

/* The time of the fastest of some calls, each on the results of the one before. */
static double measure(int kernel, int way, uint64_t *checksum) {
  lxopt_extent e[3][2];
  double *parts[3], best = 1e30;
  find_extents(kernel, way, e);
  for (int a = 0; a < kernels[kernel].arrays; a++) {
    parts[a] = calloc(e[a][0].size * e[a][1].size + 1, sizeof(double));
    visit(kernel, a, e[a], parts[a], 1);
  }
  for (int repeat = 0; repeat < REPEATS; repeat++) {
    MPI_Barrier(MPI_COMM_WORLD);
    double start = MPI_Wtime();
    call(kernel, way, parts);
    MPI_Barrier(MPI_COMM_WORLD);
    double time = MPI_Wtime() - start;
    best = time < best ? time : best;
  }
  *checksum = 0;
  for (int a = 0; a < kernels[kernel].arrays; a++) {
    *checksum += visit(kernel, a, e[a], parts[a], 0);
    free(parts[a]);
  }
  MPI_Allreduce(MPI_IN_PLACE, checksum, 1, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
  return best;
}

int main(int argc, char **argv) {
  int differs = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  if (rank == 0) printf("kernel      textbook  one thread  %d ranks  over textbook  over one thread\n", ranks);
  for (int kernel = 0; kernel < KERNELS; kernel++) {
    if (argc > 1 && strcmp(argv[1], kernels[kernel].name)) continue;
    double time[WAYS];
    uint64_t sum[WAYS];
    for (int way = 0; way < WAYS; way++) time[way] = measure(kernel, way, &sum[way]);
    int agrees = sum[TEXTBOOK] == sum[SPMD] && sum[SERIAL] == sum[SPMD];
    differs |= !agrees;
    if (rank == 0)
      printf("%-10s %7.3f s %9.3f s %6.3f s %13.2fx %15.2fx%s\n", kernels[kernel].name, time[TEXTBOOK], time[SERIAL],
             time[SPMD], time[TEXTBOOK] / time[SPMD], time[SERIAL] / time[SPMD], agrees ? "" : "  RESULTS DIFFER");
  }
  MPI_Finalize();
  return differs;
}

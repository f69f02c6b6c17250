/* The kernels as an MPI course would write them. Each takes the rows of one rank, with a spare row on either side. */
#include <mpi.h>
#include <stdlib.h>

#include "textbook.h"

static int rank, ranks;
static long first, rows;
static int above, below;

/* Blocks of rows, of which no rank's is empty. */
static void find_block(long n) {
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  long size = (n + ranks - 1) / ranks;
  first = rank * size;
  rows = n - first < size ? n - first : size;
  above = rank > 0 ? rank - 1 : MPI_PROC_NULL;
  below = rank < ranks - 1 ? rank + 1 : MPI_PROC_NULL;
}

static void relax(long n, double from[restrict][n], double to[restrict][n]) {
  MPI_Sendrecv(from[1], n, MPI_DOUBLE, above, 0, from[rows + 1], n, MPI_DOUBLE, below, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Sendrecv(from[rows], n, MPI_DOUBLE, below, 1, from[0], n, MPI_DOUBLE, above, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  for (long i = rank == 0 ? 2 : 1; i <= (rank == ranks - 1 ? rows - 1 : rows); i++)
    for (long j = 1; j < n - 1; j++)
      to[i][j] = 0.25 * (from[i - 1][j] + from[i + 1][j] + from[i][j - 1] + from[i][j + 1]);
}

void textbook_heat(long steps, long n, double **arrays) {
  find_block(n);
  for (long t = 0; t < steps; t++) {
    relax(n, (void *)arrays[0], (void *)arrays[1]);
    relax(n, (void *)arrays[1], (void *)arrays[0]);
  }
}

/* Rows are dealt out in turn, and the pivot row is broadcast. */
void textbook_eliminate(long steps, long n, double **arrays) {
  (void)steps;
  find_block(n);
  double (*restrict a)[n] = (void *)(arrays[0] + n), *restrict pivot = malloc(n * sizeof *pivot);
  for (long k = 0; k < n; k++) {
    if (k % ranks == rank)
      for (long j = k; j < n; j++) pivot[j] = a[k / ranks][j];
    MPI_Bcast(pivot + k, n - k, MPI_DOUBLE, k % ranks, MPI_COMM_WORLD);
    for (long i = (k + ranks - rank) / ranks; i * ranks + rank < n; i++) {
      double factor = a[i][k] /= pivot[k];
      for (long j = k + 1; j < n; j++) a[i][j] -= factor * pivot[j];
    }
  }
  free(pivot);
}

/* Every rank gathers B, and multiplies in the order i, k, j. */
void textbook_multiply(long steps, long n, double **arrays) {
  (void)steps;
  find_block(n);
  long size = (n + ranks - 1) / ranks;
  double (*restrict a)[n] = (void *)arrays[0], (*restrict c)[n] = (void *)arrays[2];
  double (*restrict b)[n] = malloc(ranks * size * sizeof *b);
  MPI_Allgather(arrays[1] + n, size * n, MPI_DOUBLE, b, size * n, MPI_DOUBLE, MPI_COMM_WORLD);
  for (long i = 1; i <= rows; i++)
    for (long k = 0; k < n; k++)
      for (long j = 0; j < n; j++) c[i][j] += a[i][k] * b[k][j];
  free(b);
}

/* The sweep down the columns is a pipeline of strips. */
void textbook_adi(long steps, long n, double **arrays) {
  enum { STRIP = 256 };
  find_block(n);
  double (*restrict a)[n] = (void *)arrays[0], (*restrict b)[n] = (void *)arrays[1], (*restrict x)[n] = (void *)arrays[2];
  for (long t = 0; t < steps; t++) {
    for (long i = 1; i <= rows; i++)
      for (long j = 1; j < n; j++) {
        x[i][j] -= x[i][j - 1] * a[i][j] / b[i][j - 1];
        b[i][j] -= a[i][j] * a[i][j] / b[i][j - 1];
      }
    for (long from = 0; from < n; from += STRIP) {
      long width = n - from < STRIP ? n - from : STRIP;
      MPI_Recv(&x[0][from], width, MPI_DOUBLE, above, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      MPI_Recv(&b[0][from], width, MPI_DOUBLE, above, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      for (long i = rank == 0 ? 2 : 1; i <= rows; i++)
        for (long j = from; j < from + width; j++) {
          x[i][j] -= x[i - 1][j] * a[i][j] / b[i - 1][j];
          b[i][j] -= a[i][j] * a[i][j] / b[i - 1][j];
        }
      MPI_Send(&x[rows][from], width, MPI_DOUBLE, below, 0, MPI_COMM_WORLD);
      MPI_Send(&b[rows][from], width, MPI_DOUBLE, below, 1, MPI_COMM_WORLD);
    }
  }
}

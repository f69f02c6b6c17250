#include <malloc.h>
#include <stdio.h>

#include "heat.h"

enum { N = 600 };
static double A[N * N], B[N * N];
static long held, most;

void *__real_malloc(size_t bytes);
void __real_free(void *memory);

void *__wrap_malloc(size_t bytes) {
  void *memory = __real_malloc(bytes);
  held += malloc_usable_size(memory);
  most = held > most ? held : most;
  return memory;
}

void __wrap_free(void *memory) {
  held -= malloc_usable_size(memory);
  __real_free(memory);
}

int main(int argc, char **argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  heat(2, N, A, B);
  MPI_Allreduce(MPI_IN_PLACE, &most, 1, MPI_LONG, MPI_MAX, MPI_COMM_WORLD);
  if (rank == 0) printf("the most on any rank is %.1f%% of the data\n", 100.0 * most / (sizeof A + sizeof B));
  MPI_Finalize();
}

#include <mpi.h>
#include <stdio.h>

double smooth(int n, int m, double *from, double *to);

enum { N = 23, M = 7 };
static double from[N * M], to[N * M];

int main(int argc, char **argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int at = 0; at < N * M; at++) from[at] = at * 37 % 101 / 7.0;
  for (int overlaps = 0; overlaps < 2; overlaps++) {
    double most = rank ? smooth(N, M, NULL, NULL) : smooth(N, M, from, overlaps ? from : to);
    MPI_Allreduce(MPI_IN_PLACE, &most, 1, MPI_DOUBLE, MPI_MIN, MPI_COMM_WORLD);
    for (int at = 0; at < N * M && rank == 0; at++) printf("%a %a %a\n", most, from[at], to[at]);
  }
  MPI_Finalize();
}

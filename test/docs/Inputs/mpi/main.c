#include <mpi.h>

#include "kernels.h"

int main(void) {
  static double a[64], b[64];
  MPI_Init(0, 0);
  heat(2, 8, a, b);
  return MPI_Finalize();
}

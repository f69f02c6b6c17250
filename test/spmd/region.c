// A C region over flat pointers. Only rank 0 has the arrays; the second call overlaps them, so the original runs.
// RUN: lxopt -O3 --spmd %s -o %t.c
// RUN: FileCheck %s --input-file %t.c
// RUN: mpicc -O1 %t.c %S/Inputs/region-main.c -o %t.mpi -lm && %mpirun -np 3 %t.mpi > %t.out
// RUN: mpicc -O1 -ffp-contract=off %s %S/Inputs/region-main.c -o %t.plain -lm && %mpirun -np 1 %t.plain | diff - %t.out
// CHECK: {{MPI_Irec[v]}}

double smooth(int n, int m, double *from, double *to) {
  double most = 0;
#pragma scop
  for (int i = 1; i < n - 1; i++)
    for (int j = 0; j < m; j++) {
      to[i * m + j] = 0.5 * (from[(i - 1) * m + j] + from[(i + 1) * m + j]);
      most = to[i * m + j] > most ? to[i * m + j] : most;
    }
#pragma endscop
  return most;
}

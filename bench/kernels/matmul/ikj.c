// C += A B, with the loops in the order i, k, j.
// sizes: n=1000
// openblas: cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, n, n, n, 1, *A, n, *B, n, 1, *C, n)

void ikj(int n, const double A[restrict n][n], const double B[restrict n][n], double C[restrict n][n]) {
#pragma scop
  for (int i = 0; i < n; i++)
    for (int k = 0; k < n; k++)
      for (int j = 0; j < n; j++)
        C[i][j] += A[i][k] * B[k][j];
#pragma endscop
}

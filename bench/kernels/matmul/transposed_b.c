// C += A B^T.
// sizes: n=1000
// openblas: cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasTrans, n, n, n, 1, *A, n, *B, n, 1, *C, n)

void transposed_b(int n, const double A[restrict n][n], const double B[restrict n][n], double C[restrict n][n]) {
#pragma scop
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++)
        C[i][j] += A[i][k] * B[j][k];
#pragma endscop
}

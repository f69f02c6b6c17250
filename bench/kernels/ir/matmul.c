// The twin of matmul.ir, for the peers.
// sizes: N=1000

void matmul(long N, const double A[restrict N][N], const double B[restrict N][N], double C[restrict N][N]) {
#pragma scop
  for (int i = 0; i < N; i++)
    for (int j = 0; j < N; j++)
      for (int k = 0; k < N; k++)
        C[i][j] += A[i][k] * B[k][j];
#pragma endscop
}

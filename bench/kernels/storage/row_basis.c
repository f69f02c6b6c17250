// A reused work row: each row goes into another basis, is shrunk towards zero there, and comes back in place.
// sizes: rows=6000 n=192
// fixed: threshold=0.25

void row_basis(int rows, int n, float threshold, const float forward[restrict n][n],
               const float backward[restrict n][n], float work[restrict n], float data[restrict rows][n]) {
#pragma scop
  for (int r = 0; r < rows; r++) {
    for (int p = 0; p < n; p++) {
      work[p] = 0.0f;
      for (int k = 0; k < n; k++)
        work[p] += data[r][k] * forward[k][p];
      work[p] = work[p] * work[p] * work[p] / (work[p] * work[p] + threshold);
    }
    for (int p = 0; p < n; p++) {
      data[r][p] = 0.0f;
      for (int k = 0; k < n; k++)
        data[r][p] += work[k] * backward[k][p];
    }
  }
#pragma endscop
}

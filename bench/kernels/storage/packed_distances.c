// Packed triangular storage: squared distances between points, stored through a running counter.
// sizes: n=3000
// fixed: d=32

void packed_distances(int n, int d, const float x[restrict n][d], float packed[restrict n * (n + 1) / 2]) {
#pragma scop
  int at = 0;
  for (int i = 0; i < n; i++)
    for (int j = 0; j <= i; j++) {
      float sum = 0;
      for (int k = 0; k < d; k++)
        sum += (x[i][k] - x[j][k]) * (x[i][k] - x[j][k]);
      packed[at++] = sum;
    }
#pragma endscop
}

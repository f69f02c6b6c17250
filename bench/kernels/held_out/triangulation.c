// The lightest triangulation of a convex polygon, by the lengths of its triangles' sides.
// sizes: n=700
// ranges: side=0..1 weight=0..1

void triangulation(int n, const float side[restrict n][n], float weight[restrict n][n]) {
  float candidate;
#pragma scop
  for (int i = n - 3; i >= 0; i--)
    for (int j = i + 2; j < n; j++) {
      weight[i][j] = 1e30f;
      for (int k = i + 1; k < j; k++) {
        candidate = weight[i][k] + weight[k][j] + side[i][k] + side[k][j] + side[i][j];
        weight[i][j] = candidate < weight[i][j] ? candidate : weight[i][j];
      }
    }
#pragma endscop
}

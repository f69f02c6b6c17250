// The distance from each pixel to the nearest mark, in two sweeps.
// sizes: height=2500 width=3000
// ranges: d=0..10000

void chamfer(int height, int width, int d[restrict height][width]) {
#pragma scop
  for (int i = 1; i < height; i++)
    for (int j = 1; j < width; j++) {
      d[i][j] = d[i - 1][j] + 3 < d[i][j] ? d[i - 1][j] + 3 : d[i][j];
      d[i][j] = d[i][j - 1] + 3 < d[i][j] ? d[i][j - 1] + 3 : d[i][j];
      d[i][j] = d[i - 1][j - 1] + 4 < d[i][j] ? d[i - 1][j - 1] + 4 : d[i][j];
    }
  for (int i = height - 2; i >= 0; i--)
    for (int j = width - 2; j >= 0; j--) {
      d[i][j] = d[i + 1][j] + 3 < d[i][j] ? d[i + 1][j] + 3 : d[i][j];
      d[i][j] = d[i][j + 1] + 3 < d[i][j] ? d[i][j + 1] + 3 : d[i][j];
      d[i][j] = d[i + 1][j + 1] + 4 < d[i][j] ? d[i + 1][j + 1] + 4 : d[i][j];
    }
#pragma endscop
}

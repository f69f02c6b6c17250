// Smooths an image with weights that fall with the distance and with the difference in brightness.
// sizes: height=700 width=1000
// fixed: side=7
// ranges: near=0.1..1

void bilateral(int height, int width, int side, const float near[restrict side][side], const float x[restrict height + side][width + side],
               float y[restrict height][width]) {
  float total, weights, difference, weight;
#pragma scop
  for (int i = 0; i < height; i++)
    for (int j = 0; j < width; j++) {
      total = 0.0f;
      weights = 0.0f;
      for (int u = 0; u < side; u++)
        for (int v = 0; v < side; v++) {
          difference = x[i + u][j + v] - x[i + 3][j + 3];
          weight = near[u][v] / (1.0f + 8.0f * difference * difference);
          total += weight * x[i + u][j + v];
          weights += weight;
        }
      y[i][j] = total / weights;
    }
#pragma endscop
}

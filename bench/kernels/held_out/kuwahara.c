// Each pixel takes the mean of the calmest of the four squares that meet at it.
// sizes: height=600 width=800
// fixed: side=4

void kuwahara(int height, int width, int side, const float x[restrict height + 2 * side][width + 2 * side],
              float y[restrict height][width]) {
  float least, sum, squares;
#pragma scop
  for (int i = 0; i < height; i++)
    for (int j = 0; j < width; j++) {
      least = 1e30f;
      for (int a = 0; a < 2; a++)
        for (int b = 0; b < 2; b++) {
          sum = 0.0f;
          squares = 0.0f;
          for (int u = 0; u < side; u++)
            for (int v = 0; v < side; v++) {
              sum += x[i + a * side + u][j + b * side + v];
              squares += x[i + a * side + u][j + b * side + v] * x[i + a * side + u][j + b * side + v];
            }
          if (squares * side * side - sum * sum < least) {
            least = squares * side * side - sum * sum;
            y[i][j] = sum / (side * side);
          }
        }
    }
#pragma endscop
}

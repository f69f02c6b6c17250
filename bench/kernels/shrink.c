// An image at a third of its size, each pixel the mean of nine.
// sizes: height=1200 width=1600

void shrink(int height, int width, const unsigned char x[restrict 3 * height][3 * width],
            unsigned char y[restrict height][width]) {
  int sum;
#pragma scop
  for (int i = 0; i < height; i++)
    for (int j = 0; j < width; j++) {
      sum = 4;
      for (int u = 0; u < 3; u++)
        for (int v = 0; v < 3; v++)
          sum += x[3 * i + u][3 * j + v];
      y[i][j] = sum / 9;
    }
#pragma endscop
}

// One level of an image pyramid: a weighted window at every second pixel.
// sizes: height=1000 width=1500
// fixed: side=5
// ranges: weight=0..20

void pyramid(int height, int width, int side, const int weight[restrict side][side],
             const unsigned char fine[restrict 2 * height + side][2 * width + side], short coarse[restrict height][width]) {
  int sum;
#pragma scop
  for (int y = 0; y < height; y++)
    for (int x = 0; x < width; x++) {
      sum = 0;
      for (int u = 0; u < side; u++)
        for (int v = 0; v < side; v++)
          sum += weight[u][v] * fine[2 * y + u][2 * x + v];
      coarse[y][x] = sum / 256;
    }
#pragma endscop
}

// Richardson and Lucy's iteration.
// sizes: height=500 width=700
// fixed: side=7 steps=6
// ranges: seen=0.1..1 spread=0..0.04 guess=0.1..1 ratio=0.1..1

void deblur(int height, int width, int side, int steps, const float seen[restrict height][width],
            const float spread[restrict side][side], float guess[restrict height + side][width + side],
            float ratio[restrict height + side][width + side]) {
  float sum;
#pragma scop
  for (int t = 0; t < steps; t++) {
    for (int y = 0; y < height; y++)
      for (int x = 0; x < width; x++) {
        sum = 0.0f;
        for (int u = 0; u < side; u++)
          for (int v = 0; v < side; v++)
            sum += spread[u][v] * guess[y + u][x + v];
        ratio[y + side - 1][x + side - 1] = seen[y][x] / sum;
      }
    for (int y = 0; y < height; y++)
      for (int x = 0; x < width; x++) {
        sum = 0.0f;
        for (int u = 0; u < side; u++)
          for (int v = 0; v < side; v++)
            sum += spread[side - 1 - u][side - 1 - v] * ratio[y + u][x + v];
        guess[y][x] *= sum;
      }
  }
#pragma endscop
}

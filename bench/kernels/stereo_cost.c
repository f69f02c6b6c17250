// The squared difference of two views, summed over a window, for each disparity.
// sizes: height=240 width=320
// fixed: disparities=32 side=7

void stereo_cost(int height, int width, int disparities, int side,
                 const short left[restrict height + side][width + side + disparities],
                 const short right[restrict height + side][width + side + disparities],
                 int cost[restrict height][width][disparities]) {
#pragma scop
  for (int y = 0; y < height; y++)
    for (int x = 0; x < width; x++)
      for (int d = 0; d < disparities; d++) {
        int sum = 0;
        for (int u = 0; u < side; u++)
          for (int v = 0; v < side; v++) {
            int difference = left[y + u][x + v] - right[y + u][x + v + d];
            sum += difference * difference;
          }
        cost[y][x][d] = sum;
      }
#pragma endscop
}

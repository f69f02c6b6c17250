// The sum of all pixels above and to the left of each, and from it the mean of each square.
// sizes: height=2500 width=3000
// fixed: side=15

void summed_area(int height, int width, int side, const unsigned char x[restrict height][width], unsigned sum[restrict height][width],
                 float mean[restrict height][width]) {
#pragma scop
  for (int i = 1; i < height; i++)
    for (int j = 1; j < width; j++)
      sum[i][j] = x[i][j] + sum[i - 1][j] + sum[i][j - 1] - sum[i - 1][j - 1];
  for (int i = side; i < height; i++)
    for (int j = side; j < width; j++)
      mean[i][j] = (int)(sum[i][j] - sum[i - side][j] - sum[i][j - side] + sum[i - side][j - side]) / (float)(side * side);
#pragma endscop
}

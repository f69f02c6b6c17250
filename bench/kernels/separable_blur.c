// Imaging: a blur of a grey image in fixed point, along the rows and then along the columns.
// sizes: height=2160 width=3840
// fixed: taps=11
// ranges: weight=1..24

void separable_blur(int height, int width, int taps, const int weight[restrict taps],
                    const unsigned char in[restrict height + taps][width + taps],
                    int rows[restrict height + taps][width], unsigned char out[restrict height][width]) {
  int sum;
#pragma scop
  for (int y = 0; y < height + taps; y++)
    for (int x = 0; x < width; x++) {
      rows[y][x] = 0;
      for (int k = 0; k < taps; k++)
        rows[y][x] += weight[k] * in[y][x + k];
    }
  for (int y = 0; y < height; y++)
    for (int x = 0; x < width; x++) {
      sum = 0;
      for (int k = 0; k < taps; k++)
        sum += weight[k] * rows[y + k][x];
      out[y][x] = (sum + 32768) / 65536;
    }
#pragma endscop
}

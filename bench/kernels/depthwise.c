// A depthwise convolution with zero padding, then a rectifier, in channels-last order.
// sizes: height=224 width=224
// fixed: channels=96

void depthwise(int height, int width, int channels, const float in[restrict height][width][channels],
               const float weight[restrict 5][5][channels], float out[restrict height][width][channels]) {
#pragma scop
  for (int y = 0; y < height; y++)
    for (int x = 0; x < width; x++)
      for (int c = 0; c < channels; c++) {
        float sum = 0.0f;
        for (int u = -2; u <= 2; u++)
          for (int v = -2; v <= 2; v++)
            if (y + u >= 0 && y + u < height && x + v >= 0 && x + v < width)
              sum += weight[u + 2][v + 2][c] * in[y + u][x + v][c];
        out[y][x][c] = sum > 0.0f ? sum : 0.0f;
      }
#pragma endscop
}

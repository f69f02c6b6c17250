// Machine learning: a convolutional layer with a bias and a rectifier.
// sizes: height=64 width=64
// fixed: outputs=64 inputs=64 k=3

void conv_layer(int outputs, int inputs, int height, int width, int k,
                const float in[restrict inputs][height + k - 1][width + k - 1],
                const float weight[restrict outputs][inputs][k][k], const float bias[restrict outputs],
                float out[restrict outputs][height][width]) {
#pragma scop
  for (int o = 0; o < outputs; o++)
    for (int y = 0; y < height; y++)
      for (int x = 0; x < width; x++) {
        out[o][y][x] = bias[o];
        for (int c = 0; c < inputs; c++)
          for (int u = 0; u < k; u++)
            for (int v = 0; v < k; v++)
              out[o][y][x] += weight[o][c][u][v] * in[c][y + u][x + v];
        out[o][y][x] = out[o][y][x] > 0.0f ? out[o][y][x] : 0.0f;
      }
#pragma endscop
}

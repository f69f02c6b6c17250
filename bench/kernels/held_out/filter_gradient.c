// The gradient of a convolution's 3 x 3 filters.
// sizes: height=56 width=56
// fixed: inputs=48 outputs=64

void filter_gradient(int height, int width, int inputs, int outputs, const float x[restrict inputs][height + 2][width + 2],
                     const float error[restrict outputs][height][width], float gradient[restrict outputs][inputs][3][3]) {
#pragma scop
  for (int o = 0; o < outputs; o++)
    for (int c = 0; c < inputs; c++)
      for (int u = 0; u < 3; u++)
        for (int v = 0; v < 3; v++)
          for (int i = 0; i < height; i++)
            for (int j = 0; j < width; j++)
              gradient[o][c][u][v] += error[o][i][j] * x[c][i + u][j + v];
#pragma endscop
}

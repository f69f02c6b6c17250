// Each output is a bilinear form of two inputs.
// sizes: batch=512
// fixed: outputs=32 left=64 right=48

void bilinear_layer(int batch, int outputs, int left, int right, const float w[restrict outputs][left][right],
                    const float bias[restrict outputs], const float a[restrict batch][left], const float b[restrict batch][right],
                    float y[restrict batch][outputs]) {
#pragma scop
  for (int s = 0; s < batch; s++)
    for (int o = 0; o < outputs; o++) {
      y[s][o] = bias[o];
      for (int i = 0; i < left; i++)
        for (int j = 0; j < right; j++)
          y[s][o] += a[s][i] * w[o][i][j] * b[s][j];
    }
#pragma endscop
}

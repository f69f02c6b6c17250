// A recurrent layer with a rectifier, over a batch of sequences.
// sizes: steps=50 batch=64
// fixed: width=256
// ranges: weight=-0.05..0.05

void recurrent_layer(int steps, int batch, int width, const float weight[restrict width][width],
                     const float input[restrict steps][batch][width], float state[restrict steps][batch][width]) {
#pragma scop
  for (int t = 1; t < steps; t++)
    for (int b = 0; b < batch; b++)
      for (int o = 0; o < width; o++) {
        state[t][b][o] = input[t][b][o];
        for (int i = 0; i < width; i++)
          state[t][b][o] += weight[o][i] * state[t - 1][b][i];
        state[t][b][o] = state[t][b][o] > 0.0f ? state[t][b][o] : 0.0f;
      }
#pragma endscop
}

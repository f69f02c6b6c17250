// Machine learning: a fully connected layer on 8-bit values, with 32-bit sums.
// sizes: batch=768 outputs=1024 inputs=1024
// fixed: zero=128
// ranges: weight=-127..128

void quantized_dense(int batch, int outputs, int inputs, int zero,
                     const unsigned char in[restrict batch][inputs],
                     const signed char weight[restrict outputs][inputs], const int bias[restrict outputs],
                     int out[restrict batch][outputs]) {
#pragma scop
  for (int b = 0; b < batch; b++)
    for (int o = 0; o < outputs; o++) {
      out[b][o] = bias[o];
      for (int i = 0; i < inputs; i++)
        out[b][o] += (in[b][i] - zero) * weight[o][i];
    }
#pragma endscop
}

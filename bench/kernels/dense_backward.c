// The gradients of a dense layer with respect to its weights and its inputs.
// sizes: batch=256 inputs=900 outputs=700

void dense_backward(int batch, int inputs, int outputs, const float in[restrict batch][inputs],
                    const float weight[restrict outputs][inputs], const float error[restrict batch][outputs],
                    float weight_error[restrict outputs][inputs], float in_error[restrict batch][inputs]) {
#pragma scop
  for (int b = 0; b < batch; b++)
    for (int o = 0; o < outputs; o++)
      for (int i = 0; i < inputs; i++) {
        weight_error[o][i] += error[b][o] * in[b][i];
        in_error[b][i] += error[b][o] * weight[o][i];
      }
#pragma endscop
}

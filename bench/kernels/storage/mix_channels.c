// Pointer walks: interleaved audio frames through a mixing matrix.
// sizes: frames=200000
// fixed: inputs=32 outputs=24

void mix_channels(int frames, int inputs, int outputs, const float gains[restrict outputs * inputs],
                  const float source[restrict frames * inputs], float sink[restrict frames * outputs]) {
#pragma scop
  const float *frame = source;
  float *out = sink;
  for (int t = 0; t < frames; t++) {
    const float *gain = gains;
    for (int o = 0; o < outputs; o++) {
      const float *in = frame;
      float sum = 0;
      for (int i = 0; i < inputs; i++)
        sum += *gain++ * *in++;
      *out++ = sum;
    }
    frame += inputs;
  }
#pragma endscop
}

// Three samples out for every two in, each phase with its own filter.
// sizes: n=300000
// fixed: taps=32

void resample(int n, int taps, const float h[restrict 3][taps], const float x[restrict 2 * n + taps + 2],
              float y[restrict 3 * n]) {
#pragma scop
  for (int i = 0; i < n; i++)
    for (int phase = 0; phase < 3; phase++) {
      y[3 * i + phase] = 0.0f;
      for (int k = 0; k < taps; k++)
        y[3 * i + phase] += h[phase][k] * x[2 * i + phase + k];
    }
#pragma endscop
}

// Low-pass filtering and down-sampling of several channels by two.
// sizes: n=400000
// fixed: channels=8 taps=48

void decimate(int channels, int n, int taps, const float h[restrict taps],
              const float x[restrict channels][2 * n + taps], float y[restrict channels][n]) {
#pragma scop
  for (int c = 0; c < channels; c++)
    for (int i = 0; i < n; i++) {
      float sum = 0.0f;
      for (int k = 0; k < taps; k++)
        sum += h[k] * x[c][2 * i + k];
      y[c][i] = sum;
    }
#pragma endscop
}

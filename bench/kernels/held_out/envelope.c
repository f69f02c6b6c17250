// The level of each channel, which rises quickly and falls slowly.
// sizes: channels=64 n=200000

void envelope(int channels, int n, const double x[restrict channels][n], double level[restrict channels][n]) {
  double size;
#pragma scop
  for (int c = 0; c < channels; c++)
    for (int i = 1; i < n; i++) {
      size = x[c][i] * x[c][i];
      level[c][i] = level[c][i - 1] + (size > level[c][i - 1] ? 0.3 : 0.01) * (size - level[c][i - 1]);
    }
#pragma endscop
}

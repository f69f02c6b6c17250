// Signal processing: a second-order recursive filter on each of many channels.
// sizes: channels=256 n=100000
// fixed: b0=0.2 b1=0.4 b2=0.2 a1=-0.37 a2=0.2

void biquad(int channels, int n, float b0, float b1, float b2, float a1, float a2,
            const float x[restrict channels][n], float y[restrict channels][n]) {
#pragma scop
  for (int c = 0; c < channels; c++)
    for (int i = 2; i < n; i++)
      y[c][i] = b0 * x[c][i] + b1 * x[c][i - 1] + b2 * x[c][i - 2] - a1 * y[c][i - 1] - a2 * y[c][i - 2];
#pragma endscop
}

// Signal processing: a finite impulse response filter.
// sizes: n=2000000
// fixed: taps=96

void fir(int n, int taps, const float h[restrict taps], const float x[restrict n + taps],
         float y[restrict n]) {
#pragma scop
  for (int i = 0; i < n; i++) {
    y[i] = 0.0f;
    for (int k = 0; k < taps; k++)
      y[i] += h[k] * x[i + taps - 1 - k];
  }
#pragma endscop
}

// Farrow's filter: a polynomial in the delay, whose coefficients are filters.
// sizes: n=400000
// fixed: order=4 taps=12
// ranges: delay=0..1

void fractional_delay(int n, int order, int taps, const float c[restrict order][taps], const float x[restrict n + taps],
                      const float delay[restrict n], float y[restrict n]) {
  float branch;
#pragma scop
  for (int i = 0; i < n; i++) {
    y[i] = 0.0f;
    for (int p = 0; p < order; p++) {
      branch = 0.0f;
      for (int k = 0; k < taps; k++)
        branch += c[p][k] * x[i + k];
      y[i] = y[i] * delay[i] + branch;
    }
  }
#pragma endscop
}

// Raises the sample rate by a whole factor, with one short filter for each phase.
// sizes: n=400000
// fixed: phases=6 taps=24

void interpolate(int n, int phases, int taps, const float h[restrict phases][taps], const float x[restrict n + taps],
                 float y[restrict n][phases]) {
#pragma scop
  for (int i = 0; i < n; i++)
    for (int p = 0; p < phases; p++) {
      y[i][p] = 0.0f;
      for (int k = 0; k < taps; k++)
        y[i][p] += h[p][k] * x[i + taps - 1 - k];
    }
#pragma endscop
}

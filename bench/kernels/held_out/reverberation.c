// Feedback comb filters with long delays, and their mix.
// sizes: n=400000
// fixed: combs=8 delay=1100
// ranges: gain=0.3..0.8

void reverberation(int n, int combs, int delay, const float gain[restrict combs], const float x[restrict n],
                   float line[restrict combs][n], float y[restrict n]) {
#pragma scop
  for (int i = delay + combs; i < n; i++) {
    y[i] = 0.0f;
    for (int c = 0; c < combs; c++) {
      line[c][i] = x[i] + gain[c] * line[c][i - delay - c];
      y[i] += line[c][i];
    }
  }
#pragma endscop
}

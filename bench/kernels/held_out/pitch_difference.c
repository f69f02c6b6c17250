// The squared difference of each frame with itself at each lag, and its running normalization.
// sizes: frames=400
// fixed: window=512 lags=256

void pitch_difference(int frames, int window, int lags, const float x[restrict frames][window + lags],
                      float d[restrict frames][lags]) {
  float total;
#pragma scop
  for (int f = 0; f < frames; f++) {
    total = 0.0f;
    for (int lag = 1; lag < lags; lag++) {
      d[f][lag] = 0.0f;
      for (int i = 0; i < window; i++)
        d[f][lag] += (x[f][i] - x[f][i + lag]) * (x[f][i] - x[f][i + lag]);
      total += d[f][lag];
      d[f][lag] = d[f][lag] * lag / total;
    }
  }
#pragma endscop
}

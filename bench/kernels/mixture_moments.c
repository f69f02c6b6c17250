// The maximization step of a Gaussian mixture with diagonal covariances.
// sizes: points=20000
// fixed: components=32 features=40
// ranges: share=0..1

void mixture_moments(int points, int components, int features, const double share[restrict points][components],
                     const double x[restrict points][features], double weight[restrict components],
                     double mean[restrict components][features], double spread[restrict components][features]) {
#pragma scop
  for (int c = 0; c < components; c++) {
    weight[c] = 0.0;
    for (int p = 0; p < points; p++)
      weight[c] += share[p][c];
    for (int f = 0; f < features; f++) {
      mean[c][f] = 0.0;
      for (int p = 0; p < points; p++)
        mean[c][f] += share[p][c] * x[p][f];
      mean[c][f] /= weight[c];
      spread[c][f] = 0.0;
      for (int p = 0; p < points; p++)
        spread[c][f] += share[p][c] * (x[p][f] - mean[c][f]) * (x[p][f] - mean[c][f]);
      spread[c][f] /= weight[c];
    }
  }
#pragma endscop
}

// Signal processing: the unbiased autocorrelation of a series, at each lag.
// sizes: n=100000 lags=2000

void autocorrelation(int n, int lags, const double x[restrict n], double r[restrict lags]) {
  double sum;
#pragma scop
  for (int lag = 0; lag < lags; lag++) {
    sum = 0.0;
    for (int i = lag; i < n; i++)
      sum += x[i] * x[i - lag];
    r[lag] = sum / (n - lag);
  }
#pragma endscop
}

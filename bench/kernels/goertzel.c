// The power at each of many frequencies, by the Goertzel recurrence.
// sizes: bins=600 n=60000
// ranges: cosine=-0.99..0.99

void goertzel(int bins, int n, const double cosine[restrict bins], const double x[restrict n],
              double power[restrict bins]) {
#pragma scop
  for (int b = 0; b < bins; b++) {
    double last = 0.0, before = 0.0;
    for (int i = 0; i < n; i++) {
      double now = x[i] + 2.0 * cosine[b] * last - before;
      before = last;
      last = now;
    }
    power[b] = last * last + before * before - 2.0 * cosine[b] * last * before;
  }
#pragma endscop
}

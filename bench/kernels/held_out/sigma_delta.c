// A second-order modulator to one bit on each channel.
// sizes: channels=32 n=200000
// ranges: x=-16000..16000

void sigma_delta(int channels, int n, const short x[restrict channels][n], signed char bits[restrict channels][n]) {
  int first, second, level;
#pragma scop
  for (int c = 0; c < channels; c++) {
    first = 0;
    second = 0;
    for (int i = 0; i < n; i++) {
      level = second >= 0 ? 32767 : -32767;
      first += x[c][i] - level;
      second += first - level;
      bits[c][i] = level > 0;
    }
  }
#pragma endscop
}

// A lattice filter of several stages on each channel.
// sizes: channels=64 n=20000
// fixed: stages=12
// ranges: reflection=-0.5..0.5

void lattice(int channels, int n, int stages, const double reflection[restrict stages], const double x[restrict channels][n],
             double delayed[restrict channels][stages], double y[restrict channels][n]) {
  double forward, backward, older;
#pragma scop
  for (int c = 0; c < channels; c++)
    for (int i = 0; i < n; i++) {
      forward = x[c][i];
      backward = x[c][i];
      for (int s = 0; s < stages; s++) {
        older = delayed[c][s];
        delayed[c][s] = backward;
        backward = older + reflection[s] * forward;
        forward = forward + reflection[s] * older;
      }
      y[c][i] = forward;
    }
#pragma endscop
}

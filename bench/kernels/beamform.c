// Signal processing: the power of each beam of an antenna array, from complex weights and samples.
// sizes: beams=128 n=12000
// fixed: antennas=64

void beamform(int beams, int n, int antennas, const float w_re[restrict beams][antennas],
              const float w_im[restrict beams][antennas], const float x_re[restrict antennas][n],
              const float x_im[restrict antennas][n], float power[restrict beams][n]) {
  float re, im;
#pragma scop
  for (int b = 0; b < beams; b++)
    for (int t = 0; t < n; t++) {
      re = 0.0f;
      im = 0.0f;
      for (int a = 0; a < antennas; a++) {
        re += w_re[b][a] * x_re[a][t] + w_im[b][a] * x_im[a][t];
        im += w_re[b][a] * x_im[a][t] - w_im[b][a] * x_re[a][t];
      }
      power[b][t] = re * re + im * im;
    }
#pragma endscop
}

// The power in each frequency band of overlapping, windowed frames.
// sizes: frames=3000
// fixed: width=256 bands=129

void spectrogram(int frames, int width, int bands, const float x[restrict 128 * frames + width], const float window[restrict width],
                 const float cosine[restrict bands][width], const float sine[restrict bands][width], float power[restrict frames][bands]) {
  float re, im;
#pragma scop
  for (int f = 0; f < frames; f++)
    for (int b = 0; b < bands; b++) {
      re = 0.0f;
      im = 0.0f;
      for (int t = 0; t < width; t++) {
        re += x[128 * f + t] * window[t] * cosine[b][t];
        im += x[128 * f + t] * window[t] * sine[b][t];
      }
      power[f][b] = re * re + im * im;
    }
#pragma endscop
}

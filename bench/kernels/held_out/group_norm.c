// Normalizes each group of channels of each image.
// sizes: images=16 pixels=3136
// fixed: groups=16 channels=8

#include <math.h>

void group_norm(int images, int pixels, int groups, int channels, const float x[restrict images][groups][channels][pixels],
                const float scale[restrict groups][channels], float y[restrict images][groups][channels][pixels]) {
  float sum, squares, mean, spread;
#pragma scop
  for (int b = 0; b < images; b++)
    for (int g = 0; g < groups; g++) {
      sum = 0.0f;
      squares = 0.0f;
      for (int c = 0; c < channels; c++)
        for (int p = 0; p < pixels; p++) {
          sum += x[b][g][c][p];
          squares += x[b][g][c][p] * x[b][g][c][p];
        }
      mean = sum / (channels * pixels);
      spread = sqrtf(squares / (channels * pixels) - mean * mean + 0.00001f);
      for (int c = 0; c < channels; c++)
        for (int p = 0; p < pixels; p++)
          y[b][g][c][p] = (x[b][g][c][p] - mean) / spread * scale[g][c];
    }
#pragma endscop
}

// Adds a residual to each token, and scales it by its root mean square.
// sizes: tokens=4096
// fixed: width=1024

#include <math.h>

void rms_norm(int tokens, int width, const float update[restrict tokens][width], const float gain[restrict width],
              float state[restrict tokens][width], float y[restrict tokens][width]) {
  float squares, scale;
#pragma scop
  for (int t = 0; t < tokens; t++) {
    squares = 0.0f;
    for (int d = 0; d < width; d++) {
      state[t][d] += update[t][d];
      squares += state[t][d] * state[t][d];
    }
    scale = 1.0f / sqrtf(squares / width + 0.000001f);
    for (int d = 0; d < width; d++)
      y[t][d] = state[t][d] * scale * gain[d];
  }
#pragma endscop
}

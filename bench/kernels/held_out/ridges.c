// The larger eigenvalue of a smoothed image's Hessian.
// sizes: height=1500 width=2000

#include <math.h>

void ridges(int height, int width, const float x[restrict height][width], float smooth[restrict height][width],
            float ridge[restrict height][width]) {
  float xx, yy, xy;
#pragma scop
  for (int i = 1; i < height - 1; i++)
    for (int j = 1; j < width - 1; j++)
      smooth[i][j] = 0.5f * x[i][j] + 0.125f * (x[i - 1][j] + x[i + 1][j] + x[i][j - 1] + x[i][j + 1]);
  for (int i = 2; i < height - 2; i++)
    for (int j = 2; j < width - 2; j++) {
      xx = smooth[i][j - 1] - 2.0f * smooth[i][j] + smooth[i][j + 1];
      yy = smooth[i - 1][j] - 2.0f * smooth[i][j] + smooth[i + 1][j];
      xy = 0.25f * (smooth[i + 1][j + 1] - smooth[i + 1][j - 1] - smooth[i - 1][j + 1] + smooth[i - 1][j - 1]);
      ridge[i][j] = 0.5f * (xx + yy + sqrtf((xx - yy) * (xx - yy) + 4.0f * xy * xy));
    }
#pragma endscop
}

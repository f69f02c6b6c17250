// Imaging: the Harris corner response, from Sobel gradients summed over a square window.
// sizes: height=1536 width=2048
// fixed: window=5 kappa=0.04
// ranges: image=0..1

void harris(int height, int width, int window, float kappa, const float image[restrict height][width],
            float gx[restrict height][width], float gy[restrict height][width],
            float response[restrict height][width]) {
  float xx, xy, yy;
#pragma scop
  for (int y = 1; y < height - 1; y++)
    for (int x = 1; x < width - 1; x++) {
      gx[y][x] = image[y - 1][x + 1] + 2.0f * image[y][x + 1] + image[y + 1][x + 1] -
                 image[y - 1][x - 1] - 2.0f * image[y][x - 1] - image[y + 1][x - 1];
      gy[y][x] = image[y + 1][x - 1] + 2.0f * image[y + 1][x] + image[y + 1][x + 1] -
                 image[y - 1][x - 1] - 2.0f * image[y - 1][x] - image[y - 1][x + 1];
    }
  for (int y = 1; y < height - window; y++)
    for (int x = 1; x < width - window; x++) {
      xx = 0.0f;
      xy = 0.0f;
      yy = 0.0f;
      for (int u = 0; u < window; u++)
        for (int v = 0; v < window; v++) {
          xx += gx[y + u][x + v] * gx[y + u][x + v];
          xy += gx[y + u][x + v] * gy[y + u][x + v];
          yy += gy[y + u][x + v] * gy[y + u][x + v];
        }
      response[y][x] = xx * yy - xy * xy - kappa * (xx + yy) * (xx + yy);
    }
#pragma endscop
}

// A running mean and variance for each pixel of a video, and the pixels that stand out.
// sizes: height=720 width=1280
// fixed: frames=40
// ranges: mean=0..255 variance=10..400

void background(int height, int width, int frames, const unsigned char video[restrict frames][height][width],
                float mean[restrict height][width], float variance[restrict height][width],
                unsigned char moving[restrict frames][height][width]) {
  float gap;
#pragma scop
  for (int t = 0; t < frames; t++)
    for (int y = 0; y < height; y++)
      for (int x = 0; x < width; x++) {
        gap = video[t][y][x] - mean[y][x];
        moving[t][y][x] = gap * gap > 6.25f * variance[y][x];
        mean[y][x] += 0.05f * gap;
        variance[y][x] += 0.05f * (gap * gap - variance[y][x]);
      }
#pragma endscop
}

// Grey-scale erosion by a square, with the edges repeated.
// sizes: height=1500 width=2000
// fixed: radius=3

void erode(int height, int width, int radius, const unsigned char in[restrict height][width],
           unsigned char out[restrict height][width]) {
#pragma scop
  for (int y = 0; y < height; y++)
    for (int x = 0; x < width; x++) {
      unsigned char least = 255;
      for (int u = -radius; u <= radius; u++)
        for (int v = -radius; v <= radius; v++) {
          int row = y + u < 0 ? 0 : y + u > height - 1 ? height - 1 : y + u;
          int column = x + v < 0 ? 0 : x + v > width - 1 ? width - 1 : x + v;
          if (in[row][column] < least)
            least = in[row][column];
        }
      out[y][x] = least;
    }
#pragma endscop
}

// The green plane of a Bayer mosaic, interpolated along the smoother direction.
// sizes: height=1000 width=1500
// ranges: raw=0..4096

void demosaic(int height, int width, const unsigned short raw[restrict 2 * height][2 * width],
              unsigned short green[restrict 2 * height][2 * width]) {
  int across, down;
#pragma scop
  for (int y = 1; y < 2 * height - 1; y++)
    for (int x = 1; x < 2 * width - 1; x++) {
      across = raw[y][x - 1] - raw[y][x + 1];
      down = raw[y - 1][x] - raw[y + 1][x];
      if ((x + y) % 2 == 1)
        green[y][x] = raw[y][x];
      else
        green[y][x] = across * across < down * down ? (raw[y][x - 1] + raw[y][x + 1]) / 2 : (raw[y - 1][x] + raw[y + 1][x]) / 2;
    }
#pragma endscop
}

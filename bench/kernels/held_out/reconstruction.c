// Grows a marker under a mask, in a sweep from each of two corners.
// sizes: height=1500 width=2000

void reconstruction(int height, int width, const unsigned char mask[restrict height][width],
                    unsigned char marker[restrict height][width]) {
  int most;
#pragma scop
  for (int y = 1; y < height; y++)
    for (int x = 1; x < width; x++) {
      most = marker[y - 1][x] > marker[y][x - 1] ? marker[y - 1][x] : marker[y][x - 1];
      most = marker[y][x] > most ? marker[y][x] : most;
      marker[y][x] = most < mask[y][x] ? most : mask[y][x];
    }
  for (int y = height - 2; y >= 0; y--)
    for (int x = width - 2; x >= 0; x--) {
      most = marker[y + 1][x] > marker[y][x + 1] ? marker[y + 1][x] : marker[y][x + 1];
      most = marker[y][x] > most ? marker[y][x] : most;
      marker[y][x] = most < mask[y][x] ? most : mask[y][x];
    }
#pragma endscop
}

// Planes of luma and of halved chroma to planes of red, green and blue.
// sizes: height=1080 width=1920

void chroma_to_rgb(int height, int width, const unsigned char luma[restrict 2 * height][2 * width],
                   const unsigned char cb[restrict height][width], const unsigned char cr[restrict height][width],
                   unsigned char rgb[restrict 3][2 * height][2 * width]) {
  int red, green, blue;
#pragma scop
  for (int y = 0; y < 2 * height; y++)
    for (int x = 0; x < 2 * width; x++) {
      red = luma[y][x] + (359 * (cr[y / 2][x / 2] - 128) >> 8);
      green = luma[y][x] - ((88 * (cb[y / 2][x / 2] - 128) + 183 * (cr[y / 2][x / 2] - 128)) >> 8);
      blue = luma[y][x] + (454 * (cb[y / 2][x / 2] - 128) >> 8);
      rgb[0][y][x] = red < 0 ? 0 : red > 255 ? 255 : red;
      rgb[1][y][x] = green < 0 ? 0 : green > 255 ? 255 : green;
      rgb[2][y][x] = blue < 0 ? 0 : blue > 255 ? 255 : blue;
    }
#pragma endscop
}

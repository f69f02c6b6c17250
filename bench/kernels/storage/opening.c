// An image pipeline with local temporaries: an erosion and then a dilation, each along rows and then columns.
// sizes: height=2160 width=3840

#define LESSER(a, b) ((b) < (a) ? (b) : (a))
#define GREATER(a, b) ((b) > (a) ? (b) : (a))

void opening(int height, int width, const short image[restrict height][width], short out[restrict height][width]) {
  short low[height][width], eroded[height][width], high[height][width];
#pragma scop
  for (int y = 0; y < height; y++)
    for (int x = 1; x < width - 1; x++)
      low[y][x] = LESSER(LESSER(image[y][x - 1], image[y][x]), image[y][x + 1]);
  for (int y = 1; y < height - 1; y++)
    for (int x = 1; x < width - 1; x++)
      eroded[y][x] = LESSER(LESSER(low[y - 1][x], low[y][x]), low[y + 1][x]);
  for (int y = 1; y < height - 1; y++)
    for (int x = 2; x < width - 2; x++)
      high[y][x] = GREATER(GREATER(eroded[y][x - 1], eroded[y][x]), eroded[y][x + 1]);
  for (int y = 2; y < height - 2; y++)
    for (int x = 2; x < width - 2; x++)
      out[y][x] = GREATER(GREATER(high[y - 1][x], high[y][x]), high[y + 1][x]);
#pragma endscop
}

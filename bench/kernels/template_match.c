// Imaging: the sum of absolute differences between a patch and an image, at each position.
// sizes: height=600 width=800
// fixed: side=24

#include <stdlib.h>

void template_match(int height, int width, int side,
                    const unsigned char image[restrict height + side][width + side],
                    const unsigned char patch[restrict side][side], int cost[restrict height][width]) {
#pragma scop
  for (int y = 0; y < height; y++)
    for (int x = 0; x < width; x++) {
      cost[y][x] = 0;
      for (int u = 0; u < side; u++)
        for (int v = 0; v < side; v++)
          cost[y][x] += abs(image[y + u][x + v] - patch[u][v]);
    }
#pragma endscop
}

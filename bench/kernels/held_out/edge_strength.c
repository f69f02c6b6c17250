// The sum of the absolute Sobel gradients of a grey image.
// sizes: height=3000 width=4000

#include <stdlib.h>

void edge_strength(int height, int width, const unsigned char x[restrict height][width], unsigned short edge[restrict height][width]) {
#pragma scop
  for (int i = 1; i < height - 1; i++)
    for (int j = 1; j < width - 1; j++)
      edge[i][j] = abs(x[i - 1][j + 1] + 2 * x[i][j + 1] + x[i + 1][j + 1] - x[i - 1][j - 1] - 2 * x[i][j - 1] - x[i + 1][j - 1]) +
                   abs(x[i + 1][j - 1] + 2 * x[i + 1][j] + x[i + 1][j + 1] - x[i - 1][j - 1] - 2 * x[i - 1][j] - x[i - 1][j + 1]);
#pragma endscop
}

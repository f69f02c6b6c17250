// Perona and Malik's smoothing, which slows down across edges.
// sizes: height=1000 width=1400
// fixed: steps=30

void edge_diffusion(int height, int width, int steps, float u[restrict height][width], float next[restrict height][width]) {
  float north, south, west, east;
#pragma scop
  for (int t = 0; t < steps; t++) {
    for (int y = 1; y < height - 1; y++)
      for (int x = 1; x < width - 1; x++) {
        north = u[y - 1][x] - u[y][x];
        south = u[y + 1][x] - u[y][x];
        west = u[y][x - 1] - u[y][x];
        east = u[y][x + 1] - u[y][x];
        next[y][x] = u[y][x] + 0.2f * (north / (1.0f + north * north) + south / (1.0f + south * south) +
                                       west / (1.0f + west * west) + east / (1.0f + east * east));
      }
    for (int y = 1; y < height - 1; y++)
      for (int x = 1; x < width - 1; x++)
        u[y][x] = next[y][x];
  }
#pragma endscop
}

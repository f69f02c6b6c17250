// Horn and Schunck's iteration for the flow between two frames.
// sizes: height=720 width=1280
// fixed: steps=40

void optical_flow(int height, int width, int steps, const float dx[restrict height][width], const float dy[restrict height][width],
                  const float dt[restrict height][width], float u[restrict height][width], float v[restrict height][width],
                  float mean_u[restrict height][width], float mean_v[restrict height][width]) {
  float error;
#pragma scop
  for (int t = 0; t < steps; t++) {
    for (int y = 1; y < height - 1; y++)
      for (int x = 1; x < width - 1; x++) {
        mean_u[y][x] = 0.25f * (u[y - 1][x] + u[y + 1][x] + u[y][x - 1] + u[y][x + 1]);
        mean_v[y][x] = 0.25f * (v[y - 1][x] + v[y + 1][x] + v[y][x - 1] + v[y][x + 1]);
      }
    for (int y = 1; y < height - 1; y++)
      for (int x = 1; x < width - 1; x++) {
        error = (dx[y][x] * mean_u[y][x] + dy[y][x] * mean_v[y][x] + dt[y][x]) / (1.0f + dx[y][x] * dx[y][x] + dy[y][x] * dy[y][x]);
        u[y][x] = mean_u[y][x] - dx[y][x] * error;
        v[y][x] = mean_v[y][x] - dy[y][x] * error;
      }
  }
#pragma endscop
}

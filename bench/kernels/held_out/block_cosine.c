// The cosine transform of each 8 x 8 block of an image.
// sizes: rows=200 columns=300

void block_cosine(int rows, int columns, const float basis[restrict 8][8], const float x[restrict 8 * rows][8 * columns],
                  float half[restrict 8 * rows][8 * columns], float y[restrict 8 * rows][8 * columns]) {
#pragma scop
  for (int r = 0; r < rows; r++)
    for (int c = 0; c < columns; c++) {
      for (int u = 0; u < 8; u++)
        for (int j = 0; j < 8; j++) {
          half[8 * r + u][8 * c + j] = 0.0f;
          for (int i = 0; i < 8; i++)
            half[8 * r + u][8 * c + j] += basis[u][i] * x[8 * r + i][8 * c + j];
        }
      for (int u = 0; u < 8; u++)
        for (int v = 0; v < 8; v++) {
          y[8 * r + u][8 * c + v] = 0.0f;
          for (int j = 0; j < 8; j++)
            y[8 * r + u][8 * c + v] += basis[v][j] * half[8 * r + u][8 * c + j];
        }
    }
#pragma endscop
}

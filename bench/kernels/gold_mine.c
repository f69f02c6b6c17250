// The richest path from the left edge of a field, moving right and at most one row up or down.
// sizes: rows=2500 columns=2500

void gold_mine(int rows, int columns, const int gold[restrict rows][columns], int best[restrict rows][columns]) {
  int most;
#pragma scop
  for (int c = 1; c < columns; c++)
    for (int r = 1; r < rows - 1; r++) {
      most = best[r - 1][c - 1] > best[r + 1][c - 1] ? best[r - 1][c - 1] : best[r + 1][c - 1];
      best[r][c] = gold[r][c] + (best[r][c - 1] > most ? best[r][c - 1] : most);
    }
#pragma endscop
}

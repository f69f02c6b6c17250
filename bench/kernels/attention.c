// Machine learning: one head of scaled dot-product attention, softmax(Q K^T scale) V.
// sizes: n=1200
// fixed: d=64 scale=0.125

#include <math.h>

void attention(int n, int d, float scale, const float q[restrict n][d], const float key[restrict n][d],
               const float v[restrict n][d], float score[restrict n][n], float out[restrict n][d]) {
  float top, total;
#pragma scop
  for (int i = 0; i < n; i++) {
    for (int j = 0; j < n; j++) {
      score[i][j] = 0.0f;
      for (int k = 0; k < d; k++)
        score[i][j] += q[i][k] * key[j][k];
      score[i][j] *= scale;
    }
    top = score[i][0];
    for (int j = 1; j < n; j++)
      top = score[i][j] > top ? score[i][j] : top;
    total = 0.0f;
    for (int j = 0; j < n; j++) {
      score[i][j] = expf(score[i][j] - top);
      total += score[i][j];
    }
    for (int k = 0; k < d; k++) {
      out[i][k] = 0.0f;
      for (int j = 0; j < n; j++)
        out[i][k] += score[i][j] * v[j][k];
      out[i][k] /= total;
    }
  }
#pragma endscop
}

// The cosine of the angle between each query and each document.
// sizes: queries=500 documents=4000
// fixed: width=192

#include <math.h>

void cosine_similarity(int queries, int documents, int width, const float q[restrict queries][width],
                       const float d[restrict documents][width], float similarity[restrict queries][documents]) {
  float dot, left, right;
#pragma scop
  for (int i = 0; i < queries; i++)
    for (int j = 0; j < documents; j++) {
      dot = 0.0f;
      left = 0.0f;
      right = 0.0f;
      for (int k = 0; k < width; k++) {
        dot += q[i][k] * d[j][k];
        left += q[i][k] * q[i][k];
        right += d[j][k] * d[j][k];
      }
      similarity[i][j] = dot / sqrtf(left * right);
    }
#pragma endscop
}

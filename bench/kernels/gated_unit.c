// A feed-forward layer whose one projection gates the other.
// sizes: tokens=256 width=512 hidden=700

void gated_unit(int tokens, int width, int hidden, const float x[restrict tokens][width], const float up[restrict hidden][width],
                const float gate[restrict hidden][width], float y[restrict tokens][hidden]) {
  float value, opening;
#pragma scop
  for (int t = 0; t < tokens; t++)
    for (int h = 0; h < hidden; h++) {
      value = 0.0f;
      opening = 0.0f;
      for (int k = 0; k < width; k++) {
        value += up[h][k] * x[t][k];
        opening += gate[h][k] * x[t][k];
      }
      y[t][h] = opening > 0.0f ? value * opening : 0.0f;
    }
#pragma endscop
}

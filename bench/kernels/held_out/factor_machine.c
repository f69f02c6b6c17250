// The pairwise term of a factorization machine.
// sizes: samples=10000 features=300
// fixed: factors=16

void factor_machine(int samples, int features, int factors, const float x[restrict samples][features],
                    const float v[restrict features][factors], float y[restrict samples]) {
  float sum, squares;
#pragma scop
  for (int s = 0; s < samples; s++) {
    y[s] = 0.0f;
    for (int k = 0; k < factors; k++) {
      sum = 0.0f;
      squares = 0.0f;
      for (int f = 0; f < features; f++) {
        sum += v[f][k] * x[s][f];
        squares += v[f][k] * v[f][k] * x[s][f] * x[s][f];
      }
      y[s] += 0.5f * (sum * sum - squares);
    }
  }
#pragma endscop
}

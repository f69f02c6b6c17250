// Gradient descent for a linear model with a penalty on its weights.
// sizes: samples=4000 features=500
// fixed: rounds=30

void ridge_descent(int rounds, int samples, int features, const double x[restrict samples][features], const double y[restrict samples],
                   double error[restrict samples], double w[restrict features]) {
#pragma scop
  for (int r = 0; r < rounds; r++) {
    for (int i = 0; i < samples; i++) {
      error[i] = -y[i];
      for (int j = 0; j < features; j++)
        error[i] += x[i][j] * w[j];
    }
    for (int j = 0; j < features; j++) {
      w[j] *= 0.99;
      for (int i = 0; i < samples; i++)
        w[j] -= 0.0002 * error[i] * x[i][j];
    }
  }
#pragma endscop
}

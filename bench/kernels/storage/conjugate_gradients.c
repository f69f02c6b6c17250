// Scalars around indirect subscripts: steps of conjugate gradients on a banded matrix in compressed rows.
// sizes: n=200000
// fixed: steps=12
// ranges: length=4..24 offset=0..64

void conjugate_gradients(int n, int steps, const int length[restrict n], const int offset[restrict 24 * n],
                         const double value[restrict 24 * n], int start[restrict n + 1], double x[restrict n],
                         double r[restrict n], double p[restrict n + 64], double q[restrict n]) {
  double sum, rho = 0.0, next, alpha;
  start[0] = 0;
  for (int i = 0; i < n; i++) {
    start[i + 1] = start[i] + length[i];
    p[i] = r[i];
    rho += r[i] * r[i];
  }
#pragma scop
  for (int t = 0; t < steps; t++) {
    for (int i = 0; i < n; i++) {
      sum = 30.0 * p[i];
      for (int k = start[i]; k < start[i + 1]; k++)
        sum += value[k] * p[i + offset[k]];
      q[i] = sum;
    }
    sum = 0.0;
    for (int i = 0; i < n; i++)
      sum += p[i] * q[i];
    alpha = rho / sum;
    next = 0.0;
    for (int i = 0; i < n; i++) {
      x[i] += alpha * p[i];
      r[i] -= alpha * q[i];
      next += r[i] * r[i];
    }
    for (int i = 0; i < n; i++)
      p[i] = r[i] + next / rho * p[i];
    rho = next;
  }
#pragma endscop
}

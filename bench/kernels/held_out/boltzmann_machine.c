// One step of contrastive divergence, with a rational sigmoid.
// sizes: batch=200
// fixed: visible=784 hidden=300
// ranges: w=-0.05..0.05

#include <math.h>

void boltzmann_machine(int batch, int visible, int hidden, const double v[restrict batch][visible],
                       double w[restrict visible][hidden], double h[restrict batch][hidden],
                       double dream[restrict batch][visible]) {
  double sum;
#pragma scop
  for (int s = 0; s < batch; s++)
    for (int j = 0; j < hidden; j++) {
      sum = 0.0;
      for (int i = 0; i < visible; i++)
        sum += v[s][i] * w[i][j];
      h[s][j] = 0.5 + 0.5 * sum / (1.0 + fabs(sum));
    }
  for (int s = 0; s < batch; s++)
    for (int i = 0; i < visible; i++) {
      sum = 0.0;
      for (int j = 0; j < hidden; j++)
        sum += h[s][j] * w[i][j];
      dream[s][i] = 0.5 + 0.5 * sum / (1.0 + fabs(sum));
    }
  for (int i = 0; i < visible; i++)
    for (int j = 0; j < hidden; j++)
      for (int s = 0; s < batch; s++)
        w[i][j] += 0.001 * (v[s][i] - dream[s][i]) * h[s][j];
#pragma endscop
}

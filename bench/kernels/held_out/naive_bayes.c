// The Gaussian log-likelihood of each class for each sample.
// sizes: samples=20000
// fixed: classes=20 features=60
// ranges: variance=0.5..2

void naive_bayes(int samples, int classes, int features, const double x[restrict samples][features],
                 const double mean[restrict classes][features], const double variance[restrict classes][features],
                 const double prior[restrict classes], double score[restrict samples][classes]) {
#pragma scop
  for (int s = 0; s < samples; s++)
    for (int c = 0; c < classes; c++) {
      score[s][c] = prior[c];
      for (int f = 0; f < features; f++)
        score[s][c] -= (x[s][f] - mean[c][f]) * (x[s][f] - mean[c][f]) / (2.0 * variance[c][f]);
    }
#pragma endscop
}

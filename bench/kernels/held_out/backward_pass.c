// The probability of the rest of a sequence from each state of a hidden Markov model.
// sizes: steps=1500 states=320
// ranges: transition=0..0.00625 emission=0.9..1.1 rest=0..1

void backward_pass(int steps, int states, const double transition[restrict states][states], const double emission[restrict steps][states],
                   double rest[restrict steps][states]) {
#pragma scop
  for (int t = steps - 2; t >= 0; t--)
    for (int i = 0; i < states; i++) {
      rest[t][i] = 0.0;
      for (int j = 0; j < states; j++)
        rest[t][i] += transition[i][j] * emission[t + 1][j] * rest[t + 1][j];
    }
#pragma endscop
}

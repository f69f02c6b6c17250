// Dynamic programming: the log-probability of the likeliest path to each state of a hidden Markov model.
// sizes: steps=600 states=500
// ranges: transition=-8..0 emission=-8..0 score=-8..0

void viterbi(int steps, int states, const float transition[restrict states][states],
             const float emission[restrict steps][states], float score[restrict steps][states]) {
  float best, candidate;
#pragma scop
  for (int t = 1; t < steps; t++)
    for (int to = 0; to < states; to++) {
      best = -1e30f;
      for (int from = 0; from < states; from++) {
        candidate = score[t - 1][from] + transition[from][to];
        best = candidate > best ? candidate : best;
      }
      score[t][to] = best + emission[t][to];
    }
#pragma endscop
}

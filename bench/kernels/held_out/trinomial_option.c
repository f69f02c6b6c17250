// American options on a trinomial tree, from their last step backwards.
// sizes: options=64 steps=1200
// ranges: payoff=0..10 value=0..10

void trinomial_option(int options, int steps, const double payoff[restrict options][2 * steps + 1],
                      double value[restrict options][2 * steps + 1]) {
  double held;
#pragma scop
  for (int o = 0; o < options; o++)
    for (int t = steps - 1; t >= 0; t--)
      for (int i = 0; i <= 2 * t; i++) {
        held = 0.24 * value[o][i] + 0.5 * value[o][i + 1] + 0.25 * value[o][i + 2];
        value[o][i] = held > payoff[o][i + steps - t] ? held : payoff[o][i + steps - t];
      }
#pragma endscop
}

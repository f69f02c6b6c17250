// The most that each budget earns when it is split among the first so many projects.
// sizes: projects=60 budget=2500

void budgeting(int projects, int budget, const float gain[restrict projects][budget], float best[restrict projects][budget]) {
#pragma scop
  for (int p = 1; p < projects; p++)
    for (int b = 0; b < budget; b++) {
      best[p][b] = best[p - 1][b];
      for (int spent = 1; spent <= b; spent++)
        best[p][b] = best[p - 1][b - spent] + gain[p][spent] > best[p][b] ? best[p - 1][b - spent] + gain[p][spent] : best[p][b];
    }
#pragma endscop
}

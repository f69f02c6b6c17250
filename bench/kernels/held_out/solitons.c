// The Korteweg-de Vries equation by the leapfrog scheme of Zabusky and Kruskal.
// sizes: n=400000
// fixed: steps=150

void solitons(int n, int steps, double u[restrict n], double old[restrict n]) {
#pragma scop
  for (int t = 0; t < steps; t++) {
    for (int i = 2; i < n - 2; i++)
      old[i] -= 0.0005 * (u[i + 1] + u[i] + u[i - 1]) * (u[i + 1] - u[i - 1]) + 0.01 * (u[i + 2] - 2.0 * u[i + 1] + 2.0 * u[i - 1] - u[i - 2]);
    for (int i = 2; i < n - 2; i++)
      u[i] -= 0.0005 * (old[i + 1] + old[i] + old[i - 1]) * (old[i + 1] - old[i - 1]) +
              0.01 * (old[i + 2] - 2.0 * old[i + 1] + 2.0 * old[i - 1] - old[i - 2]);
  }
#pragma endscop
}

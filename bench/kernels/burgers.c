// Burgers' equation in one dimension, by finite volumes with the Lax-Friedrichs flux.
// sizes: n=500000
// fixed: steps=200

void burgers(int n, int steps, double u[restrict n], double flux[restrict n]) {
#pragma scop
  for (int t = 0; t < steps; t++) {
    for (int i = 0; i < n - 1; i++)
      flux[i] = 0.25 * (u[i] * u[i] + u[i + 1] * u[i + 1]) - 0.6 * (u[i + 1] - u[i]);
    for (int i = 1; i < n - 1; i++)
      u[i] -= 0.4 * (flux[i] - flux[i - 1]);
  }
#pragma endscop
}

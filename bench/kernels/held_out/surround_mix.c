// Each loudspeaker gets every source through a short filter of its own.
// sizes: n=60000
// fixed: speakers=8 sources=12 taps=32

void surround_mix(int n, int speakers, int sources, int taps, const float h[restrict speakers][sources][taps],
                  const float x[restrict sources][n + taps], float y[restrict speakers][n]) {
#pragma scop
  for (int s = 0; s < speakers; s++)
    for (int i = 0; i < n; i++)
      for (int c = 0; c < sources; c++)
        for (int k = 0; k < taps; k++)
          y[s][i] += h[s][c][k] * x[c][i + k];
#pragma endscop
}

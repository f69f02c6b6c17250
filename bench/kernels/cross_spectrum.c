// The cross-spectral matrix of an array of sensors at each frequency, summed over snapshots.
// sizes: bins=64 sensors=48 snapshots=300

void cross_spectrum(int bins, int sensors, int snapshots, const float re[restrict bins][snapshots][sensors],
                    const float im[restrict bins][snapshots][sensors], float sum_re[restrict bins][sensors][sensors],
                    float sum_im[restrict bins][sensors][sensors]) {
#pragma scop
  for (int f = 0; f < bins; f++)
    for (int a = 0; a < sensors; a++)
      for (int b = 0; b <= a; b++)
        for (int t = 0; t < snapshots; t++) {
          sum_re[f][a][b] += re[f][t][a] * re[f][t][b] + im[f][t][a] * im[f][t][b];
          sum_im[f][a][b] += im[f][t][a] * re[f][t][b] - re[f][t][a] * im[f][t][b];
        }
#pragma endscop
}

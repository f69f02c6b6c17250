// A bank of filters over each spectrum, its cosine transform, and how that changes.
// sizes: frames=4000
// fixed: bins=257 bands=40 kept=13
// ranges: power=0..1 bank=0..1

#include <math.h>

void cepstrum(int frames, int bins, int bands, int kept, const double power[restrict frames][bins],
              const double bank[restrict bands][bins], const double cosine[restrict kept][bands],
              double band[restrict frames][bands], double c[restrict frames][kept], double change[restrict frames][kept]) {
#pragma scop
  for (int f = 0; f < frames; f++) {
    for (int b = 0; b < bands; b++) {
      band[f][b] = 0.0;
      for (int k = 0; k < bins; k++)
        band[f][b] += bank[b][k] * power[f][k];
      band[f][b] = sqrt(band[f][b]);
    }
    for (int q = 0; q < kept; q++) {
      c[f][q] = 0.0;
      for (int b = 0; b < bands; b++)
        c[f][q] += cosine[q][b] * band[f][b];
    }
  }
  for (int f = 2; f < frames - 2; f++)
    for (int q = 0; q < kept; q++)
      change[f][q] = (c[f + 1][q] - c[f - 1][q] + 2.0 * (c[f + 2][q] - c[f - 2][q])) / 10.0;
#pragma endscop
}

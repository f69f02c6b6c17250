// Correlates sixteen-bit samples with each of several codes, at every delay.
// sizes: delays=2048 length=2048
// fixed: codes=32
// ranges: samples=0..200 code=0..2

void despreading(int delays, int length, int codes, const short samples[restrict delays + length],
                 const signed char code[restrict codes][length], int score[restrict codes][delays]) {
#pragma scop
  for (int c = 0; c < codes; c++)
    for (int d = 0; d < delays; d++) {
      score[c][d] = 0;
      for (int i = 0; i < length; i++)
        score[c][d] += samples[d + i] * code[c][i];
    }
#pragma endscop
}

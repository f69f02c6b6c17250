// A convolutional code on eight streams of bits at once.
// sizes: n=2000000
// fixed: outputs=3 memory=9

void parity_encoder(int n, int outputs, int memory, const unsigned char generator[restrict outputs][memory],
                    const unsigned char bits[restrict n + memory], unsigned char code[restrict outputs][n]) {
#pragma scop
  for (int i = 0; i < n; i++)
    for (int o = 0; o < outputs; o++) {
      code[o][i] = 0;
      for (int k = 0; k < memory; k++)
        code[o][i] ^= generator[o][k] & bits[i + k];
    }
#pragma endscop
}

// The power of each radar pulse's echo after its matched filter.
// sizes: pulses=64 gates=4000
// fixed: length=100

void pulse_compression(int pulses, int gates, int length, const float chirp_re[restrict length],
                       const float chirp_im[restrict length], const float echo_re[restrict pulses][gates + length],
                       const float echo_im[restrict pulses][gates + length], float power[restrict pulses][gates]) {
  float re, im;
#pragma scop
  for (int p = 0; p < pulses; p++)
    for (int g = 0; g < gates; g++) {
      re = 0.0f;
      im = 0.0f;
      for (int k = 0; k < length; k++) {
        re += echo_re[p][g + k] * chirp_re[k] + echo_im[p][g + k] * chirp_im[k];
        im += echo_im[p][g + k] * chirp_re[k] - echo_re[p][g + k] * chirp_im[k];
      }
      power[p][g] = re * re + im * im;
    }
#pragma endscop
}

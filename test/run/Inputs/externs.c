#include <stdint.h>

/* More arguments of both kinds than there are registers for. */
float many(int8_t a, float b, double c, double d, double e, double f, double g, double h, double i, double j,
           int32_t k, uint16_t l, int64_t m, int64_t n, _Bool o, uint8_t p, float q, int16_t r, int32_t s) {
  double all[] = {a, b, c, d, e, f, g, h, i, j, k, l / 1e4, m, n, o, p / 1e2, q, r, s}, sum = 0;
  for (int at = 0; at < 19; at++) sum += all[at] * (at + 1);
  return sum;
}

int8_t negated(int8_t x) { return -x; }

_Bool is_odd(uint32_t x) { return x % 2; }

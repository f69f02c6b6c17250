// The entry of a code book that is nearest to each vector, by the sum of absolute differences.
// sizes: vectors=20000
// fixed: codes=256 length=24
// ranges: x=-2000..2000 book=-2000..2000

#include <stdlib.h>

void nearest_code(int vectors, int codes, int length, const short x[restrict vectors][length],
                  const short book[restrict codes][length], int nearest[restrict vectors]) {
  int least, distance;
#pragma scop
  for (int v = 0; v < vectors; v++) {
    least = 1000000000;
    for (int c = 0; c < codes; c++) {
      distance = 0;
      for (int k = 0; k < length; k++)
        distance += abs(x[v][k] - book[c][k]);
      if (distance < least) {
        least = distance;
        nearest[v] = c;
      }
    }
  }
#pragma endscop
}

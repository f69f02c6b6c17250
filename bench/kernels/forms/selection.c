// Takes the least element out of an array that fits the cache, again and again.
// sizes: turns=30000
// fixed: n=3000

void selection(int turns, int n, double x[restrict n], int order[restrict turns]) {
#pragma scop
  for (int t = 0; t < turns; t++) {
    double least = x[0];
    int at = 0;
    for (int i = 0; i < n; i++)
      if (x[i] < least) {
        least = x[i];
        at = i;
      }
    order[t] = at;
    x[at] += 0.75;
  }
#pragma endscop
}

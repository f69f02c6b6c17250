// Runs each form, and prints a hash of all that it leaves.

#include <stdint.h>
#include <stdio.h>

enum { N = 150 };

typedef void Form(int64_t, double *, double *, int32_t *);
Form partition, alignment, idioms, stages, across, tasks, groups;

static struct {
  double a[N * N], b[N * N];
  int32_t k[N * N];
} data;

int main(void) {
  Form *forms[] = {partition, alignment, idioms, stages, across, tasks, groups};
  for (size_t form = 0; form < sizeof forms / sizeof *forms; form++) {
    for (int i = 0; i < N * N; i++) {
      data.a[i] = (i * 37 + 11) % 101 / 100.0;
      data.b[i] = (i * 53 + 70) % 89 / 100.0;
      data.k[i] = i % 13;
    }
    forms[form](N, data.a, data.b, data.k);
    uint64_t hash = 0;
    for (size_t byte = 0; byte < sizeof data; byte++)
      hash = hash * 1000003 + ((unsigned char *)&data)[byte];
    printf("%llx\n", (unsigned long long)hash);
  }
}

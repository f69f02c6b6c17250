#include "kernel.h"

int main(void) {
  double a[4] = {0, 2, 4, 0};
  sweep(2, a);
  return a[3] != 3;
}

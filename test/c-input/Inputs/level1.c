static double scaled(double a, double x) { return a * x; }

void axpy(int n, double a, const double *x, double *y) {
  for (int i = 0; i < n; i++) y[i] += scaled(a, x[i]);
}

static int calls;
double counted(double x) { return x + calls++; }

const double *lookup_table;
double looked_up(int i) { return lookup_table[i]; }

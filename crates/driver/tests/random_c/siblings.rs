//! A random second file, with the small functions that `harness.c` only declares.

use fastrand::Rng;

/// One of each `«a¦b»` is picked.
const TEMPLATE: &str = "#include <math.h>
typedef struct { double re, im; } pair;
typedef «double¦float» real;
static double inner(double x) { return «x¦x¦-x¦x * 0.5»; }
double far_value(double x, double y) {
  int e;
  «¦if (x < y) return y;¦x = frexp(x, &e); y = ldexp(y, e % 2);»
  return inner(x) «+¦-» «y¦0.25 * y»;
}
double far_sum(const double *x, const double *y, int n) {
  real sum = «0¦0¦1»;
  «for (int i = 0; i < n; i++) sum += x[i] * y[i];¦while (n-- > 0) sum += *x++ - *y++;»
  return sum;
}
void far_update(double *y, const double *x, double s, int n) {
  «¦¦if (s == 0) return;»
  for («int i = 0; i < n; i++¦int i = n - 1; i >= 0; i--») y[i] «+=¦=» «s * x[i]¦far_value(x[i], s)»;
}
void far_split(double x, double *low, double *high) { *low = «floor(x)¦x / 4»; *high = x - «*low¦1»; }
pair far_pair(pair z, double s) { z.«re¦im» «+¦-»= s; return z; }
";

pub fn file(seed: u64) -> String {
    let mut rng = Rng::with_seed(seed);
    let pick = |part: &'static str| rng.choice(part.split('¦').collect::<Vec<_>>()).unwrap();
    TEMPLATE.split(['«', '»']).map(pick).collect()
}

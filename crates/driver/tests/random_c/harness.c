/* What the random functions are given, and the hash of what they leave behind. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MIN(x, y) ((x) < (y) ? (x) : (y))
#define HALF 1500
struct box { int rows, cols; double *data, scale, own[64]; };
struct point { float x, y; int tag; };
static double pool[3][2 * HALF], grid[64][64], cells[2][64][64], total;
static float floats[2 * HALF];
static int ints[2 * HALF], limit;
static unsigned char bytes[2 * HALF];
static struct point points[2 * HALF];
typedef struct { double re, im; } pair;
static pair *pairs[64];
static double **cube[64];
static struct box box;
static unsigned long long hash;
long kernels_run, stamps_found;

static int clamp(int x, int low, int high) { if (x < low) return low; if (x > high) return high; return x; }
static double blend(double x, double y) { return 0.25 * x + 0.5 * y; }
static void add_to(double *cell, double x) { if (x != 0.5) *cell += x; }

static void note(double x) {
  unsigned long long bits = 1;
  if (x == x) memcpy(&bits, &x, 8);
  hash = (hash ^ bits ^ hash >> 29) * 1099511628211ull;
}

static pair turned(pair z) { return (pair){-z.im, z.re}; }
static void report(int at) { note(at), note(pool[0][HALF + at]++), srand(1); }

double far_value(double x, double y), far_sum(const double *x, const double *y, int n);
void far_update(double *y, const double *x, double s, int n), far_split(double x, double *low, double *high);
pair far_pair(pair z, double s);

#define PARAMETERS int n, int m, size_t z, unsigned u, double *a, double *b, float *c, int *p, \
  unsigned char *q, double (*g)[64], double **r, double **h, struct box *s, struct point *v

static void try(int number, void (*function)(PARAMETERS)) {
  static const int sizes[][2] = {{7, 5}, {9, 9}, {0, 4}, {1, 1}, {4, -1}, {6, 8}, {8, 3}, {5, 7}};
  for (int run = 0; run < 8; run++) {
    double *rows[2][64];
    for (int i = 0; i < 2 * HALF; i++) {
      for (int k = 0; k < 3; k++) pool[k][i] = (i * (k + 3) % 23 - 9) / 7.0;
      floats[i] = (float)(i % 13) / 3, ints[i] = i * 7 % 11 - 3, bytes[i] = (unsigned char)(i * 37);
      points[i] = (struct point){(float)(i % 5), (float)(i % 7) / 4, i % 3};
    }
    for (int i = 0; i < 64 * 64; i++)
      grid[i / 64][i % 64] = i % 17 / 3.0, cells[0][i / 64][i % 64] = i % 5, cells[1][i / 64][i % 64] = i % 9;
    /* The last runs alias their arguments in one way each. */
    for (int i = 0; i < 64; i++) rows[0][i] = cells[0][run == 7 ? i / 2 : i], rows[1][i] = cells[run != 6][63 - i];
    for (int i = 0; i < 64; i++) pairs[i] = (pair *)(run == 4 ? cells[0][i] : grid[i]), cube[i] = rows[run == 3 || i == 25];
    int n = sizes[run][0], m = sizes[run][1];
    double *a = pool[0] + HALF, *b = run == 5 ? a : run == 6 ? a + 3 : pool[1] + HALF;
    box = (struct box){n, m, run == 7 ? a - 2 : pool[2] + HALF, 1.5, {1, 2, 3}};
    total = 0.5, limit = m, hash = 0;
    function(n, m, (size_t)n, (unsigned)abs(m), a, b, floats + HALF, ints + HALF, bytes + HALF, grid, rows[0], rows[1],
             &box, points + HALF);
    for (int i = 0; i < 2 * HALF; i++)
      note(pool[0][i]), note(pool[1][i]), note(pool[2][i]), note(floats[i]), note(ints[i] * 256 + bytes[i]),
          note(points[i].x), note(points[i].y);
    for (int i = 0; i < 64 * 64; i++)
      note(grid[i / 64][i % 64]), note(cells[0][i / 64][i % 64]), note(cells[1][i / 64][i % 64]), note(box.own[i % 64]);
    note(total), note(box.scale);
    printf("f%d, run %d: %llx\n", number, run, hash);
  }
}

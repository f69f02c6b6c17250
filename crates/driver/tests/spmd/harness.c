/* Runs every case of a batch through both entry points, with every send synchronous, and prints what is wrong.
 * `kernels.c` is lxopt's output and a table of its functions; `cases` is written by `batch.rs`. */
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef union { uint64_t word; void *pointer; } Word;
typedef struct {
  const char *name;
  void (*whole)(Word *);
  void (*local)(MPI_Comm, Word *);
  void (*extents)(MPI_Comm, Word *);
} Kernel;

#include "kernels.c"

enum { MOST_ARGUMENTS = 32, MOST_DIMENSIONS = 8 };
typedef struct { int64_t bytes, is_float, rank, cells; char *before, *after; } Array;

static int rank, ranks, failures;
static int64_t sent;
static FILE *cases;

int MPI_Isend(const void *data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm, MPI_Request *request) {
  sent += count;
  return PMPI_Issend(data, count, type, to, tag, comm, request);
}

int MPI_Bcast(void *data, int count, MPI_Datatype type, int root, MPI_Comm comm) {
  int me;
  MPI_Comm_rank(comm, &me);
  sent += me == root ? (int64_t)count * (ranks - 1) : 0;
  return PMPI_Bcast(data, count, type, root, comm);
}

int MPI_Allreduce(const void *own, void *all, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm) {
  int size;
  MPI_Type_size(type, &size);
  sent += ranks > 1 ? count * size : 0;
  return PMPI_Allreduce(own, all, count, type, op, comm);
}

static char *read_bytes(int64_t count) {
  char *bytes = malloc(count + 1);
  if ((int64_t)fread(bytes, 1, count, cases) != count) MPI_Abort(MPI_COMM_WORLD, 2);
  return bytes;
}

static int64_t read_number(void) {
  int64_t number;
  return fread(&number, sizeof number, 1, cases) == 1 ? number : -1;
}

static int is_nan(const Array *array, const char *cell) {
  return array->is_float && (array->bytes == 8 ? *(double *)cell != *(double *)cell : *(float *)cell != *(float *)cell);
}

static int is_expected(const Array *array, int64_t cell, const char *value) {
  const char *expected = array->after + cell * array->bytes;
  return !memcmp(expected, value, array->bytes) || (is_nan(array, expected) && is_nan(array, value));
}

static void fail(const Kernel *kernel, int64_t number, const char *what, int64_t a, int64_t b) {
  printf("%s, case %ld, rank %d of %d: %s %ld, %ld\n", kernel->name, (long)number, rank, ranks, what, (long)a, (long)b);
  failures++;
}

static int64_t part_size(const Array *array, const lxopt_extent *own) {
  int64_t size = 1;
  for (int d = 0; d < array->rank; d++) size *= own[d].size;
  return size;
}

/* The cell of the whole array that a part owns at `position`, or -1. */
static int64_t cell_of(const Array *array, const lxopt_extent *own, const lxopt_extent *whole, int64_t position) {
  int64_t cell = 0, stride = 1, subscript;
  for (int d = array->rank - 1; d >= 0; d--) {
    if (!lxopt_owns(&own[d], position % own[d].size, &subscript)) return -1;
    cell += (subscript - whole[d].first) * stride;
    stride *= whole[d].last - whole[d].first + 1;
    position /= own[d].size;
  }
  return cell;
}

static void run_whole(const Kernel *kernel, int64_t number, int count, Word *words, const Array *arrays) {
  for (int a = 0; a < count; a++) {
    int64_t size = arrays[a].cells * arrays[a].bytes;
    if (arrays[a].bytes) words[a].pointer = rank == 0 ? memcpy(malloc(size + 1), arrays[a].before, size) : NULL;
  }
  kernel->whole(words);
  for (int a = 0; a < count && rank == 0; a++) {
    int64_t cell = 0;
    while (cell < arrays[a].cells && is_expected(&arrays[a], cell, (char *)words[a].pointer + cell * arrays[a].bytes)) cell++;
    if (cell < arrays[a].cells) fail(kernel, number, "wrong argument and cell", a, cell);
    if (arrays[a].bytes) free(words[a].pointer);
  }
}

/* On a communicator with the ranks in reverse, and with halos that hold rubbish. */
static void run_local(const Kernel *kernel, int64_t number, MPI_Comm comm, int count, Word *words, const Array *arrays) {
  lxopt_extent own[MOST_ARGUMENTS][MOST_DIMENSIONS], whole[MOST_ARGUMENTS][MOST_DIMENSIONS];
  for (int a = 0; a < count; a++) if (arrays[a].bytes) words[a].pointer = whole[a];
  kernel->extents(MPI_COMM_SELF, words);
  for (int a = 0; a < count; a++) if (arrays[a].bytes) words[a].pointer = own[a];
  kernel->extents(comm, words);
  for (int a = 0; a < count; a++) {
    const Array *array = &arrays[a];
    if (!array->bytes) continue;
    int64_t size = part_size(array, own[a]), cell;
    char *part = words[a].pointer = memset(malloc(size * array->bytes + 1), 0x55, size * array->bytes);
    for (int64_t at = 0; at < size; at++)
      if ((cell = cell_of(array, own[a], whole[a], at)) >= 0)
        memcpy(part + at * array->bytes, array->before + cell * array->bytes, array->bytes);
  }
  sent = 0;
  kernel->local(comm, words);
  for (int a = 0; a < count; a++) {
    const Array *array = &arrays[a];
    for (int64_t at = 0, cell; array->bytes && at < part_size(array, own[a]); at++) {
      if ((cell = cell_of(array, own[a], whole[a], at)) < 0) continue;
      if (is_expected(array, cell, (char *)words[a].pointer + at * array->bytes)) continue;
      fail(kernel, number, "wrong part and cell", a, cell);
      break;
    }
    if (array->bytes) free(words[a].pointer);
  }
}

int main(int argc, char **argv) {
  MPI_Comm reversed;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  MPI_Comm_split(MPI_COMM_WORLD, 0, ranks - 1 - rank, &reversed);
  cases = fopen(argv[1], "rb");
  int64_t number = 0;
  for (int64_t which; (which = read_number()) >= 0; number++) {
    const Kernel *kernel = &kernels[which];
    Word words[MOST_ARGUMENTS];
    Array arrays[MOST_ARGUMENTS] = {{0}};
    int count = read_number();
    for (int a = 0; a < count; a++) {
      Array *array = &arrays[a];
      if (!(array->bytes = read_number())) {
        words[a].word = read_number();
        continue;
      }
      array->is_float = read_number(), array->rank = read_number(), array->cells = read_number();
      array->before = read_bytes(array->cells * array->bytes);
      array->after = read_bytes(array->cells * array->bytes);
    }
    run_whole(kernel, number, count, words, arrays);
    if (kernel->local) run_local(kernel, number, reversed, count, words, arrays);
    for (int64_t left = read_number(); left > 0; left--) {
      int64_t of = read_number(), who = read_number(), predicted = read_number();
      if (kernel->local && of == ranks && who == ranks - 1 - rank && predicted != sent)
        fail(kernel, number, "bytes predicted and sent", predicted, sent);
    }
  }
  if (rank == 0) printf("%ld cases\n", (long)number);
  MPI_Finalize();
  return failures > 0;
}

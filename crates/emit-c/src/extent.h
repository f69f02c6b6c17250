#ifndef LXOPT_EXTENT
#define LXOPT_EXTENT
#include <mpi.h>
/* One dimension of a rank's part of an array. The part is dense and row-major, with `size` elements along it. */
typedef struct { int64_t size, start, origin, piece, period, stride, first, last; } lxopt_extent;
/* Whether the rank owns the element at `position`, from 0, and if so its subscript in the whole array. */
static inline int lxopt_owns(const lxopt_extent *extent, int64_t position, int64_t *subscript) {
  int64_t slot = extent->start + position, within = (slot % extent->piece + extent->piece) % extent->piece;
  int64_t cell = extent->origin + (slot - within) / extent->piece * extent->period + within;
  *subscript = cell / extent->stride;
  return cell % extent->stride == 0 && extent->first <= *subscript && *subscript <= extent->last;
}
#endif

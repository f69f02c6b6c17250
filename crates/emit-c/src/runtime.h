/* Helpers that the generated code may use. In a section, `@` is the helper's own name and `$` the prefix. */

/// symbol
#define $quote(text) #text
#define $expand_and_quote(text) $quote(text)
#define @(name) __asm__($expand_and_quote(__USER_LABEL_PREFIX__) name)

/// expose
/* Tells the compiler that code it cannot see uses this memory, although the pointer is restricted. */
#define @(pointer) __asm__ __volatile__("" : : "r"(pointer) : "memory")

/// clear_vectors
/* The caller's SSE instructions are slow while wide registers are in use, and below -O2 gcc does not clear them. */
#if defined($extends) && !defined(__clang__)
#define @() __builtin_ia32_vzeroupper()
#else
#define @() (void)0
#endif

/// times
/* A size that does not fit stays one that no allocation satisfies. */
$inline int64_t @(int64_t $size, int64_t $extent) {
  if ($extent <= 0) return 0;
  return __builtin_mul_overflow($size, $extent, &$size) ? __INT64_MAX__ : $size;
}

/// buffer
typedef struct { char *$memory; int64_t $bytes; } @;

/// try_reserve
/* Memory for a local array, which is kept for the array's next life; null if there is none. */
static __attribute__((__noinline__, __malloc__, __assume_aligned__(64)))
void *@($buffer *$from, int64_t $bytes) {
  if (!$from->$memory || $bytes > $from->$bytes) {
    __builtin_free($from->$memory);
    $from->$memory = $bytes < __INT64_MAX__ - 64 ? __builtin_malloc((__SIZE_TYPE__)$bytes + 64) : 0;
    $from->$bytes = $bytes;
    if (!$from->$memory) return 0;
  }
  return $from->$memory + (-(__UINTPTR_TYPE__)$from->$memory & 63);
}

/// reserve
static __attribute__((__noinline__, __malloc__, __assume_aligned__(64), __returns_nonnull__))
void *@($buffer *$from, int64_t $bytes) {
  void *$memory = $try_reserve($from, $bytes);
  if (!$memory) __builtin_abort();
  return $memory;
}

/// team
/* What the threads of a team share. */
typedef struct {
  int64_t $arrived __attribute__((__aligned__(64)));
  int64_t $tickets __attribute__((__aligned__(64)));
  void *$slot;
  int $taken_cpu;
} @;

/// worker
/* One thread's view of its team. */
typedef struct { $team *$shared; int64_t $id, $count, $arrivals, $spent, $taken; } @;

/// alone
#define @ (&($worker){0, 0, 1, 0, 0, 0})

/// max_threads
#ifdef _OPENMP
int $omp_in_parallel(void) $symbol("omp_in_parallel");
int $omp_get_max_threads(void) $symbol("omp_get_max_threads");
#define @() ($omp_in_parallel() ? 1 : $omp_get_max_threads())
#else
#define @() 1
#endif

/// start
/* Linux may queue a new thread on the processor of its creator, where libgomp spins for it until the next clock
 * tick, for milliseconds. It sleeps instead if it has more threads than processors, so the first team has one more,
 * and no work. This gives the processor that the others must then leave, and -1 from the second call on. */
#if defined(_OPENMP) && defined(__linux__) && !defined(__clang__)
int $omp_get_num_procs(void) $symbol("omp_get_num_procs");
int $sched_getcpu(void) $symbol("sched_getcpu");
int $sched_getaffinity(int, __SIZE_TYPE__, unsigned long *) $symbol("sched_getaffinity");
int $sched_setaffinity(int, __SIZE_TYPE__, const unsigned long *) $symbol("sched_setaffinity");
static int @(void) {
  static int $has_run;
  if (__atomic_load_n(&$has_run, __ATOMIC_RELAXED)) return -1;
  __atomic_store_n(&$has_run, 1, __ATOMIC_RELAXED);
  const int $processors = $omp_get_num_procs();
  if ($max_threads() == $processors) {
#pragma push_macro("num_threads")
#undef num_threads
    $pragma(omp parallel num_threads($processors + 1))
    __asm__ __volatile__("");
#pragma pop_macro("num_threads")
  }
  return $sched_getcpu();
}
/* Moves this thread off a processor, and then lets it run wherever it could before. */
static void $vacate(int $cpu) {
  unsigned long $allowed[64] = {0};
  const unsigned $bits = 8 * sizeof(long), $word = (unsigned)$cpu / $bits;
  if ($sched_getcpu() != $cpu || $word >= 64 || $sched_getaffinity(0, sizeof $allowed, $allowed)) return;
  const unsigned long $before = $allowed[$word];
  $allowed[$word] &= ~(1ul << (unsigned)$cpu % $bits);
  unsigned long $others = 0;
  for (int $at = 0; $at < 64; $at++) $others |= $allowed[$at];
  if (!$others || $sched_setaffinity(0, sizeof $allowed, $allowed)) return;
  $allowed[$word] = $before;
  $sched_setaffinity(0, sizeof $allowed, $allowed);
}
#else
#define @() (-1)
#define $vacate(cpu) (void)(cpu)
#endif

/// pragma
#ifdef _OPENMP
#define @(text) _Pragma(#text)
#else
#define @(text)
#endif

/// join
#ifdef _OPENMP
int $omp_get_thread_num(void) $symbol("omp_get_thread_num");
int $omp_get_num_threads(void) $symbol("omp_get_num_threads");
static int $arrive(const $team *$crew) {
  const int $id = $omp_get_thread_num();
  if ($id > 0 && $crew->$taken_cpu >= 0) $vacate($crew->$taken_cpu);
  return $id;
}
#define @(team) (&($worker){team, $arrive(team), $omp_get_num_threads(), 0, 0, 0})
#else
#define @(team) (&($worker){team, 0, 1, 0, 0, 0})
#endif

/// wait
int $sched_yield(void) $symbol("sched_yield");
static __attribute__((__noinline__)) void $spin(const int64_t *$flag, int64_t $value) {
  for (int $turns = 0; __atomic_load_n($flag, __ATOMIC_ACQUIRE) < $value;) {
    if ($turns < 100) $turns++; else $sched_yield();
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ __volatile__("yield");
#endif
  }
}
$inline void @(const int64_t *$flag, int64_t $value) {
  if (__builtin_expect(__atomic_load_n($flag, __ATOMIC_ACQUIRE) < $value, 0)) $spin($flag, $value);
}

/// barrier
$inline void @($worker *$self) {
  if ($self->$count == 1) return;
  $self->$arrivals += $self->$count;
  __atomic_fetch_add(&$self->$shared->$arrived, 1, __ATOMIC_ACQ_REL);
  $wait(&$self->$shared->$arrived, $self->$arrivals);
}

/// agree
/* Every thread has computed the value before any goes on to change what it came from. */
$inline int64_t @($worker *$self, int64_t $value) {
  $barrier($self);
  return $value;
}

/// share
/* The first thread's pointer. */
$inline void *@($worker *$self, void *$own) {
  if ($self->$count == 1) return $own;
  if ($self->$id == 0) $self->$shared->$slot = $own;
  $barrier($self);
  $own = $self->$shared->$slot;
  $barrier($self);
  return $own;
}

/// count_trips
$inline int64_t @(int64_t $distance, int64_t $step) {
  return $distance > 0 ? ($distance - 1) / $step + 1 : 0;
}

/// block_start
/* The first iteration of a thread, when each takes one block. */
$inline int64_t @(const $worker *$self, int64_t $id, int64_t $trips) {
  if ($self->$count == 1) return $id * $trips;
  const int64_t $rest = $trips % $self->$count;
  return $trips / $self->$count * $id + ($id < $rest ? $id : $rest);
}

/// take
/* The next free chunk. Each thread draws one ticket past the last, so the counter needs no reset. */
$inline int64_t @($worker *$self, int64_t $chunks) {
  const int64_t $ticket =
      $self->$count == 1 ? $self->$taken++ : __atomic_fetch_add(&$self->$shared->$tickets, 1, __ATOMIC_RELAXED);
  const int64_t $chunk = $ticket - $self->$spent;
  if ($chunk >= $chunks) $self->$spent += $chunks + $self->$count;
  return $chunk;
}

/// ranks
#include <mpi.h>
/* The most bytes in one call, as MPI counts in `int`; a multiple of 8. */
#ifndef LXOPT_MPI_CHUNK
#define LXOPT_MPI_CHUNK (1 << 30)
#endif
/* This rank's place in a private copy of the caller's communicator, and the messages that it has started. */
typedef struct { MPI_Comm $comm; int $rank, $count, $started, $room; MPI_Request *$requests; } @;

/// enter
static $ranks @(MPI_Comm $comm) {
  $ranks $new = {MPI_COMM_NULL, 0, 0, 0, 0, 0};
  MPI_Comm_dup($comm, &$new.$comm);
  MPI_Comm_set_errhandler($new.$comm, MPI_ERRORS_ARE_FATAL);
  MPI_Comm_rank($new.$comm, &$new.$rank);
  MPI_Comm_size($new.$comm, &$new.$count);
  return $new;
}

/// leave
static void @($ranks *$all) {
  __builtin_free($all->$requests);
  MPI_Comm_free(&$all->$comm);
}

/// next_chunk
static int @(int64_t $bytes) { return $bytes < LXOPT_MPI_CHUNK ? (int)$bytes : LXOPT_MPI_CHUNK; }

/// request
static MPI_Request *@($ranks *$all) {
  if ($all->$started == $all->$room) {
    $all->$room = 2 * $all->$room + 8;
    $all->$requests = __builtin_realloc($all->$requests, (__SIZE_TYPE__)$all->$room * sizeof(MPI_Request));
    if (!$all->$requests) MPI_Abort($all->$comm, 1);
  }
  return &$all->$requests[$all->$started++];
}

/// send
static void @($ranks *$all, void *$data, int64_t $bytes, int64_t $to) {
  for (int64_t $at = 0; $at < $bytes; $at += LXOPT_MPI_CHUNK)
    MPI_Isend((char *)$data + $at, $next_chunk($bytes - $at), MPI_BYTE, (int)$to, 0, $all->$comm, $request($all));
}

/// receive
static void @($ranks *$all, void *$data, int64_t $bytes, int64_t $from) {
  for (int64_t $at = 0; $at < $bytes; $at += LXOPT_MPI_CHUNK)
    MPI_Irecv((char *)$data + $at, $next_chunk($bytes - $at), MPI_BYTE, (int)$from, 0, $all->$comm, $request($all));
}

/// complete
static void @($ranks *$all) {
  if ($all->$started > 0) MPI_Waitall($all->$started, $all->$requests, MPI_STATUSES_IGNORE);
  $all->$started = 0;
}

/// broadcast
static void @($ranks *$all, void *$data, int64_t $bytes, int64_t $from) {
  for (int64_t $at = 0; $at < $bytes; $at += LXOPT_MPI_CHUNK)
    MPI_Bcast((char *)$data + $at, $next_chunk($bytes - $at), MPI_BYTE, (int)$from, $all->$comm);
}

/// allgather
static void @($ranks *$all, void *$data, int64_t $bytes) {
  if ($bytes > LXOPT_MPI_CHUNK) {
    for (int $from = 0; $from < $all->$count; $from++) $broadcast($all, (char *)$data + $from * $bytes, $bytes, $from);
  } else if ($bytes > 0) {
    MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, $data, (int)$bytes, MPI_BYTE, $all->$comm);
  }
}

/// allreduce
/* MPI lets each rank round in its own way, so a result that is rounded comes from one of them. */
static void @($ranks *$all, void *$data, int64_t $bytes, MPI_Datatype $type, MPI_Op $op, int $is_rounded) {
  int $size;
  MPI_Type_size($type, &$size);
  for (int64_t $at = 0; $at < $bytes; $at += LXOPT_MPI_CHUNK) {
    char *$from = (char *)$data + $at;
    const int $count = $next_chunk($bytes - $at) / $size;
    if ($is_rounded) MPI_Reduce($all->$rank ? $from : MPI_IN_PLACE, $all->$rank ? 0 : $from, $count, $type, $op, 0, $all->$comm);
    else MPI_Allreduce(MPI_IN_PLACE, $from, $count, $type, $op, $all->$comm);
  }
  if ($is_rounded) $broadcast($all, $data, $bytes, 0);
}

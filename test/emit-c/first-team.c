// Starting the first team leaves each thread free to run where it could before, and the team its size.
// RUN: lxopt -O3 %s -o %t.c
// RUN: gcc -O2 -fopenmp -Wall -Werror %t.c -o %t
// RUN: %t | FileCheck %s
// RUN: env OMP_NUM_THREADS=3 %t | FileCheck %s
// RUN: grep -q sched_setaffinity %t.c
// CHECK: 3 free whole
#define _GNU_SOURCE
#include <omp.h>
#include <sched.h>
#include <stdio.h>

#define num_threads 4
enum { LENGTH = 1 << 23 };
double cells[LENGTH];

void fill(int n) {
  for (int i = 0; i < n; i++) cells[i] = cells[i] * 0.5 + 3;
}

int main(void) {
  cpu_set_t before;
  sched_getaffinity(0, sizeof before, &before);
  int wanted = omp_get_max_threads(), unchanged = 0, threads = 0;
  fill(LENGTH);
#pragma omp parallel reduction(+ : unchanged, threads)
  {
    cpu_set_t after;
    sched_getaffinity(0, sizeof after, &after);
    unchanged += CPU_EQUAL(&before, &after), threads++;
  }
  printf("%g %s %s\n", cells[LENGTH - 1], unchanged == threads ? "free" : "bound", threads == wanted ? "whole" : "changed");
}

// The members of a struct that is like an array are one dimension, so that vectors can take them whole.
// RUN: lxopt --emit=ir %s | FileCheck %s
// RUN: lxopt -O3 --remarks %s 2>&1 >/dev/null | FileCheck %s --check-prefix=LANES
// RUN: %compare | FileCheck %s --check-prefix=RAN
// RUN: sh %S/Inputs/under-macro.sh %s %t -DLEAN | grep -x 'shifted some_members'
// RUN: %compare --self-check
#include "Inputs/check.h"

typedef struct { double re, im; } complex;
struct colour { unsigned char red, green, blue; };
struct padded { float x, y; double weight; };
struct signal { int length; complex samples[80]; };

// CHECK-LABEL: func @modulate(
// CHECK-SAME: from: f64[*, 2]
// CHECK: to[i, 1] = from[i, 0] * by[i, 1] + from[i, 1] * by[i, 0];
// LANES: members.c:[[@LINE+2]]:{{.*}} 'i' runs in 4 vector lanes
void modulate(int n, complex *to, const complex *from, const complex *by) {
  for (int i = 0; i < n; i++) {
    to[i].re = from[i].re * by[i].re - from[i].im * by[i].im;
    to[i].im = from[i].re * by[i].im + from[i].im * by[i].re;
  }
}

// CHECK-LABEL: func @swapped(
// CHECK-SAME: image: u8[{{.*}}, width, 3]
void swapped(int height, int width, struct colour image[height][width]) {
  for (int y = 0; y < height; y++)
    for (int x = 0; x < width; x++) {
      unsigned char red = image[y][x].red;
      image[y][x].red = image[y][x].blue, image[y][x].blue = red;
    }
}

// CHECK-LABEL: func @mixed_types(
// CHECK-SAME: points_y: f32[*] strides(4)
void mixed_types(int n, struct padded *points) {
  for (int i = 0; i < n; i++) points[i].x += points[i].y;
}

// CHECK-LABEL: func @in_member(
// CHECK-SAME: own_samples: f64[80, 2]
void in_member(struct signal *own) {
  for (int i = 1; i < own->length; i++) own->samples[i].re = own->samples[i - 1].im + own->samples[0].im;
}

struct marked {
#ifndef LEAN
  double mark;
#endif
  double x, y;
};
void some_members(int n, struct marked *points) {
  for (int i = 0; i < n; i++) points[i].y += points[i].x;
}

int main(void) {
  struct signal *own = (void *)X;
  CASE(apart, modulate(101, (void *)X, (void *)Y, (void *)Z));          // RAN: apart: kernel
  CASE(shifted, modulate(101, (void *)X, (void *)(X + 1), (void *)Z));  // RAN: shifted: original
  CASE(swapped, swapped(5, 77, (void *)Q));                             // RAN: swapped: kernel
  CASE(mixed_types, mixed_types(40, (void *)F));                        // RAN: mixed_types: kernel
  CASE(in_member, own->length = 70, in_member(own));                    // RAN: in_member: kernel
  CASE(some_members, some_members(60, (void *)X));                      // RAN: some_members: kernel
}

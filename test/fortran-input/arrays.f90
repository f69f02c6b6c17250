! RUN: sh %S/Inputs/compare.sh %s %t
! RUN: lxopt %s | FileCheck %s
#ifndef MAIN
! CHECK-LABEL: func @direct(n: index, a: f64[1..=n, 1..=n], b: f64[0..=n + 1, -1..=n])
! CHECK-NOT: values
! CHECK: for i2 in k + 1..=n {
! CHECK-NEXT: for i1 in k + 1..=n {
! CHECK-NEXT: a[i2, i1]
! CHECK-NOT: values
subroutine direct(n, a, b)
  implicit none
  integer :: n, k, i, j
  real(8) :: a(n, n), b(-1:n, 0:n+1)
  a = 0.25 * (b(0:n-1, 1:n) + b(1:n, 0:n-1)) + a
  do k = 1, n - 1
    a(k+1:n, k) = a(k+1:n, k) / a(k, k)
    a(k+1:n, k+1:n) = a(k+1:n, k+1:n) &
      - spread(a(k+1:n, k), 2, n-k) * spread(a(k, k+1:n), 1, n-k)
    a(:, k) = a(:, k) + a(:, n)
  end do
  forall (i = 1:n, j = 1:n, i /= j) b(i, j) = b(i, j) * a(j, i)
  where (a > 0) a = sqrt(a)
  b(n:1:-2, 0) = 7
end

! CHECK-LABEL: func @overlapping
! CHECK: var values
subroutine overlapping(n, m, a, x, p)
  integer :: p(n)
  double precision :: a(n, n), x(n)
  x(2:n) = x(1:n-1) + x(2:n)
  x = x(n:1:-1)
  x(1:n:m) = x(n:1:-m) * 3
  a = transpose(a) + cshift(a, 1) - cshift(a, shift=-1, dim=2) + cshift(a, m)
  x(p) = x + 1
  forall (i = 1:n)
    forall (j = i:n) a(i, j) = a(j, i) + a(n + 1 - i, j)
    x(i) = sum(a(i, :) * x)
  end forall
  forall (i = 2:n, x(i-1) > 0)
    x(i) = -x(i)
    a(i, 1:i) = x(1:i) + a(i-1, 1:i)
  end forall
  forall (i = 2:n, x(i-1) < 0) x(i) = 1.5
  forall (i = 1:n) p(p(i)) = i
  x = x + p
  where (a > 1)
    a = -a
    a = a * 2
  elsewhere (a < -1)
    a = a + 5
    where (a > 3.5) a = 0
  elsewhere
    a = a**m
  end where
end

subroutine reductions(n, a, r)
  real(8) :: a(n, n), r(12 + n)
  real(8), parameter :: w(3) = [0.25d0, 0.5d0, 0.25d0]
  logical :: big(n, n)
  big = abs(a) > 1
  r(1:4) = (/ sum(a), product(a), maxval(a), minval(a) /)
  r(5) = count(big) + merge(100, 200, any(big)) + merge(1000, 2000, all(big))
  r(6) = sum(a, mask=big) + sum(a, a < 0)
  r(7) = size(a) + 10 * size(a, 2) + lbound(w, 1) + ubound(a, 1)
  r(8:10) = w * sum(a**2)
  r(11) = maxval(a, big)
  r(12) = 0
  if (n > 0) r(12) = dot_product(a(:, 1), a(n, :))
  r(13:) = sum(a, dim=1) - maxval(a, 2)
end
#else
program test
  use support
  real(8), allocatable :: a(:, :), b(:, :), x(:), r(:)
  integer, allocatable :: p(:)
  integer, parameter :: sizes(5) = [0, 1, 2, 7, 37]
  do k = 1, size(sizes)
    n = sizes(k)
    allocate(a(n, n), b(n + 2, n + 2), x(n), r(12 + n))
    p = [(mod(i + 2, n) + 1, i = 1, n)]
    call fill(a); call fill(b); call fill(x)
    call direct(n, a, b)
    call show('direct', [a, b])
    call fill(a)
    call overlapping(n, 3, a, x, p)
    call show('overlapping', [a, x])
    call fill(a)
    call reductions(n, a, r)
    call show('reductions', r)
    deallocate(a, b, x, r)
  end do
end
#endif

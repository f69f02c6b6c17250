! RUN: sh %S/Inputs/compare.sh %s %t
! RUN: lxopt %s | FileCheck %s
#ifndef MAIN
! An early return, a cycle and a named offset leave one plain affine nest.
! CHECK-LABEL: func @plain
! CHECK-NEXT: if !(n <= 0) {
! CHECK-NEXT: for i in 1..=n - 1 {
! CHECK-NEXT: if i != 3 {
! CHECK-NEXT: x[i] = x[i + 1];
subroutine plain(n, x)
  real(8) x(n)
  if (n <= 0) return
  do i = 1, n - 1
    next = i + 1
    if (i == 3) cycle
    x(i) = x(next)
  end do
end

subroutine last_values(n, inc, k, j)
  integer k(8)
  do i = 1, n, 5; end do
  k(1) = i
  do i = n, 2, -3; end do
  k(2) = i
  k(3) = 0
  do i = 2, n, inc
    k(3) = k(3) + i
  end do
  k(4) = i
  l = -1
  do i = 1, n
    k(5) = l
    do l = i, 4; end do
  end do
  k(6) = l
  m = n
  do j = 1, m
    m = m - 1
    if (j * j > n + 3) exit
  end do
  k(7) = m
  if (n > 3) m = 2
  k(m / 100 + 8) = m
end

subroutine jumps(n, x, found)
  real(8) x(n)
  integer found
  found = 0
  outer: do i = 1, n
    do j = i, n
      if (x(j) < -1.5) cycle outer
      if (x(i) + x(j) > 3.5) exit outer
      if (x(j) > 1.95) then
        found = -j
        return
      else if (x(j) > 1) then
        exit
      end if
      x(j) = x(j) * 0.9
    end do
    found = found + j
  end do outer
  found = found + 100 * i
  do while (sum(abs(x)) > 1)
    x = x / 2
  end do
  do
    found = found + 7
    if (mod(found, 5) == 0) exit
  end do
  do concurrent (i = 1:n:2, j = 1:1, x(i) > 0)
    x(i) = x(i) + j
  end do
  do i = 1, n
    select case (i)
    case (1, 3:4)
      x(i) = x(i) + 1
    case default
      x(i) = x(i) + 2
    case (9:)
      x(i) = x(i) + 3
    end select
  end do
end

subroutine real_steps(n, x)
  real(8) x(20), t
  do r = 0.1, 0.1 * n, 0.1
    if (r > 0.45 .and. r < 0.65) cycle
    x(1) = x(1) + r
  end do
  x(2) = r
  do t = n, x(3), -x(4)**2 - 0.3d0
    x(4) = x(4) + t
    if (t < 0.3d0 * n) exit
  end do
  x(5) = t
  do 10 t = 1, n
10 x(int(t)) = x(int(t)) / t
end
#else
program test
  use support
  real(8) :: x(20)
  integer :: k(8) = 0, found
  do n = -1, 20
    call fill(x)
    call plain(n, x)
    call jumps(n, x, found)
    call real_steps(n, x)
    call show('x', x)
    call last_values(n, merge(3, -2, mod(n, 2) == 0), k, j)
    print *, found, k, j
  end do
end
#endif

! RUN: sh %S/Inputs/compare.sh %s %t
! RUN: lxopt %s --emit=h | FileCheck %s --check-prefix=HEADER
! RUN: lxopt %s --only=columns | FileCheck %s

! HEADER: double __tools_MOD_cube(const double *x);
! HEADER: void axpy_(const int32_t *n, const double *alpha, double *x, double *y);
! HEADER: void Scale(int32_t n, double *x);
module tools
  implicit none
  integer, parameter :: dp = kind(1d0)
  real(dp), parameter :: half = 0.5_dp
#ifndef MAIN
contains
  elemental function cube(x) result(y)
    real(dp), intent(in) :: x
    real(dp) :: y
    y = x * x * x * half
  end function
#endif
end module

#ifndef MAIN
subroutine axpy(n, alpha, x, y)
  real(8) :: alpha, x(n), y(n)
  if (alpha == 0) return
  do i = 1, n
    y(i) = y(i) + alpha * x(i)
  end do
end

subroutine swap(a, b)
  real(8) :: a, b, t
  t = a; a = b; b = t
end

integer function bump(k)
  k = k + 1
  bump = 2 * k
end

subroutine scale(n, x) bind(c, name="Scale")
  integer, value :: n
  real(8) :: x(0:*)
  do while (n > 0)
    n = n - 1
    x(n) = x(n) * n
  end do
end

! A column that fits keeps its subscripts.
! CHECK-LABEL: func @columns
! CHECK: a[j, i] = a[j, i] + 0.5 * a[j - 1, i];
subroutine columns(n, a)
  real(8) :: a(n, n)
  do j = 2, n
    call axpy(n, 0.5d0, a(1, j - 1), a(1, j))
  end do
end

subroutine caller(n, a, x)
  use tools
  real(dp) :: a(0:n-1, n), x(n), work(n, n)
  integer :: bump
  interface
    subroutine scale(n, x) bind(c, name="Scale")
      integer, value :: n
      real(8) :: x(0:*)
    end subroutine
  end interface
  call columns(n, a)
  work = cube(a) + cube(x(1))
  call axpy(n * n - 1, x(2), work(2, 1), a)
  call axpy(n, half, a(1, :), x(n:1:-1))
  call axpy(n, 2d0, x + 1, a(:, 2))
  k = 1
  do i = 1, n - 1
    m = bump(k)
    call swap(x(k), a(i, 1))
    x(1) = x(1) + m
  end do
  call scale(k, x)
  x(2) = x(2) + k
end
#else
program test
  use support
  real(8), allocatable :: a(:, :), x(:)
  integer :: bump
  do n = 2, 12, 5
    allocate(a(n, n), x(n))
    call fill(a); call fill(x)
    call caller(n, a, x)
    call swap(x(1), x(2))
    call show('caller', [a, x])
    k = n
    m = bump(k)
    print *, m, k
    deallocate(a, x)
  end do
end
#endif

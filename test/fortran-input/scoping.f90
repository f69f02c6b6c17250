! RUN: sh %S/Inputs/compare.sh %s %t

module open
  real(8), parameter :: tol = 1, gap = 3
end module

module closed
  private
#ifndef MAIN
  public :: twice
#endif
  real(8), parameter :: tol = 2
  real(8), parameter, private :: gap = 4
#ifndef MAIN
contains
  real(8) function twice(x)
    real(8) x
    twice = tol * x + gap
  end function

  real(8) function erfc(x)
    real(8) x
    erfc = 42
  end function
#endif
end module

#ifndef MAIN
real(8) function erf(x)
  real(8) x
  erf = 43
end

integer function next(k)
  k = k + 1
  next = k
end

subroutine number(n, x)
  real(8) x(1)
  do i = 1, n
    x(i) = i
  end do
end

subroutine names(n, r)
  use open
  use closed
  interface
    real(8) function erf(x)
      real(8) x
    end function
  end interface
  real(8) r(16), a(4, 4), c(2), x
  data c /123456789, 0.5/
  x = (n + 3) / 7d0
  r(1:5) = [tol, gap, twice(x), erfc(0d0), erf(x)]
  k = n
  select case (next(k))
  case (1); r(6) = 10
  case (2); r(6) = 20
  case default; r(6) = 30
  end select
  r(7) = k
  r(8:9) = c
  r(10:12) = [-n * x, -n / x, x**(-3_8)]
  a = 0
  call number(8, a(1:2, :))
  r(13:16) = a(1, :)
end
#else
program test
  use support
  real(8) r(16)
  do n = 0, 2
    call names(n, r)
    call show('names', r)
  end do
end
#endif

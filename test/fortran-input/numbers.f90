! RUN: sh %S/Inputs/compare.sh %s %t
#ifndef MAIN
subroutine reals(x, y, n, r)
  use iso_fortran_env, only: wp => real64
  implicit none
  integer, parameter :: sp = kind(1.0), dp = selected_real_kind(15, 307)
  real(dp), parameter :: pi = 4 * atan(1.0_dp), third = 1.0 / 3
  real(wp), intent(in) :: x, y
  integer, intent(in) :: n
  real(kind=wp), intent(out) :: r(40)
  real(sp) :: s
  s = x
  r = 0
  r(1:6) = [x**2, x**3, x**7, x**(-1), x**(-6), x**45]
  r(7:12) = [x**n, x**int(n, 8), dble(s**n), abs(x)**y, 2.0_wp**n, 0.1d0**5]
  r(13) = x * 0.1 + 0.1d0 * y + 1e-3 + third * pi
  r(14) = (x + 1d16) - 1d16 + (x + (y + 1d8))
  r(15) = -x**2 + 2**3**2 - x / y * s
  r(16:21) = [mod(x, y), modulo(x, y), sign(x, y), dim(x, y), aint(3 * x), anint(3 * x)]
  r(22) = nint(5 * x) + 100 * floor(5 * y) + 10000 * ceiling(5 * x) + int(7 * y)
  r(23:26) = [max(x, y, 0.5d0), dmin1(x, y), atan2(x, y), hypot(x, y)]
  r(27) = sin(x) + dcos(y) * exp(x) - log(abs(y)) + tanh(x) + erf(y)
  r(28) = sqrt(abs(s)) + sin(s) * real(y) + s * s / 3
  r(29:32) = [epsilon(x), tiny(x), huge(x), dble(epsilon(s))]
  r(33) = dprod(s, s) + float(n) / 7 + real(n, wp) / 7
  r(34) = n / 2 * x
  if (x > 0 .eqv. .not. y > 0 .and. n .ne. 1.) r(35) = 1
end subroutine reals

subroutine integers(n, m, seed, flag, k)
  integer :: seed, k(20), hash
  integer(8) :: wide
  logical :: flag
  k = 0
  k(1:8) = [n / 3, n / (-3), n / m, mod(n, 3), mod(n, m), modulo(n, 3), modulo(n, m), (n / 2) / 2]
  k(9:13) = [n**3, m**n, (-1)**n, isign(m, n), idim(n, m)]
  hash = seed
  do i = 1, 5
    hash = hash * 1103515245 + 12345
  end do
  k(14:17) = [hash / 65536, ishft(hash, n), ishft(hash, -7), ieor(iand(hash, 255), not(n))]
  wide = int(hash, 8) * 100000
  k(18) = wide / 100001
  seed = ior(hash, 1)
  flag = flag .neqv. btest(hash, 9)
end
#else
program test
  use support
  real(8) :: x, y, r(40)
  integer :: k(20), seed = 1
  logical :: flag = .true.
  do n = -7, 7
    call fill(x); call fill(y)
    call reals(x, y, n, r)
    call show('reals', r)
    call integers(n, merge(4, -5, x > 0), seed, flag, k)
    print *, k, seed, flag
  end do
end
#endif

! RUN: lxopt %s --verify-diagnostics

subroutine s1()
  ! expected-error @below {{'write' statements are not supported}}
  write (*, *) 1
end

subroutine s2(x)
  ! expected-error @below {{'stop' statements are not supported}}
  if (x > 0) stop
end

subroutine s3(z)
  ! expected-error @below {{complex numbers are not supported}}
  complex z
end

subroutine s4(c)
  ! expected-error @below {{character variables are not supported}}
  character(1) c
end

subroutine s5(x)
  ! expected-error @below {{'common' statements are not supported}}
  common /block/ y
end

subroutine s6()
  ! expected-error @below {{'allocatable' variables are not supported}}
  real, allocatable :: x(:)
end

subroutine s7(x)
  ! expected-error @below {{assumed-shape arguments}}
  real x(:)
end

subroutine s8(x)
  ! expected-error @below {{reals of kind 16 are not supported}}
  real(16) x
end

subroutine s9(x)
  ! expected-error @below {{derived types are not supported}}
  x = p%y
end

subroutine s10(x)
  ! expected-error @below {{arithmetic 'if' statements are not supported}}
  if (x) 10, 20, 30
end

subroutine s11(x)
  ! expected-error @below {{only forwards}}
  10 if (x > 0) go to 10
end

subroutine s12(x)
  ! expected-error @below {{'elsewhere' is no subroutine of this file}}
  call elsewhere(x)
end

subroutine s13(x)
  ! expected-error @below {{'gamma' is no array, no function of this file and no supported intrinsic}}
  x = gamma(x)
end

subroutine s14(x)
  ! expected-error @below {{modules from other files are not supported}}
  use other
end

subroutine s15(x)
  ! expected-error @below {{saved variables are not supported}}
  integer :: calls = 0; calls = calls + 1
end

subroutine s16(n, x)
  ! expected-error @below {{the bounds of 'x' may use only}}
  real x(n); n = 1
end

subroutine s17(x)
  ! expected-error @below {{'matmul' is not supported}}
  real x(3, 3); x = matmul(x, x)
end

subroutine s18(x)
  ! expected-error @below {{different shapes}}
  real x(3); x(1:2) = x
end

subroutine s19(x)
  ! expected-error @below {{needs an upper bound}}
  real x(*); x = 0
end

subroutine s20(x)
  ! expected-error @below {{1 dimensions, but 2 subscripts}}
  real x(3); x(1, 1) = 0
end

subroutine s21(x)
  ! expected-error @below {{'i' cannot be assigned here}}
  do i = 1, 3; i = 2; end do
end

subroutine s22(x)
  ! expected-error @below {{a step cannot be zero}}
  do i = 1, 3, 0; end do
end

subroutine s23(x)
  ! expected-error @below {{no matching end}}
  do i = 1, 3
end

subroutine s24()
  ! expected-error @below {{'y' has no type}}
  implicit none; y = 1
end

subroutine s25(x)
  ! expected-error @below {{cannot read this statement}}
  x = (1 +
end

subroutine s26(x)
  ! expected-error @below {{'x' has 1 dimensions, but 2 are given}}
  real x(3); distribute x(block, *)
end

subroutine s27(x)
  ! expected-error @below {{'realign' statements are not supported}}
  real x(3); realign x(i) with x(i)
end

recursive subroutine again(x)
  ! expected-error @below {{recursive calls are not supported}}
  call again(x)
end

module rivals
  interface sqrt
    module procedure first
  end interface
contains
  function first(x)
    first = x + 1
  end function
  function second(x)
    second = x + 2
  end function
end module

subroutine renames(x)
  use rivals, only: first => second
  ! expected-error @below {{renamed procedures are not supported}}
  x = first(x)
end

subroutine extends(x)
  use rivals
  ! expected-error @below {{'sqrt' is no array, no function of this file and no supported intrinsic}}
  x = sqrt(x)
end

subroutine twice(n, a)
  integer :: n
  double precision :: a(n)
  a = 2 * a
end subroutine

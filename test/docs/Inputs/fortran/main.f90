program main
  double precision :: a(3) = 1
  call twice(3, a)
  if (a(3) /= 2) error stop
end program

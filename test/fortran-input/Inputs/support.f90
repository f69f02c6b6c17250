! Reproducible data for the tests, and their results as bits.
module support
  implicit none
  integer(8), private :: state = 12345
contains
  impure elemental subroutine fill(x)
    real(8), intent(out) :: x
    state = mod(state * 48271, 2147483647_8)
    x = state / 536870912d0 - 2
  end subroutine

  subroutine show(what, values)
    character(*) :: what
    real(8) :: values(:)
    integer :: i
    print '(a, i6, z18)', (what, i, values(i), i = 1, size(values))
  end subroutine
end module

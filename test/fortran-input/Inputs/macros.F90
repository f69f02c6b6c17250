#include "kinds.h"
subroutine clear(x)
  DATA :: x(8)
  x = 0
#ifdef NOISY
  print *, x
#endif
end

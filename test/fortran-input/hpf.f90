! RUN: sh %S/Inputs/compare.sh %s %t
! RUN: lxopt %s | FileCheck %s
#ifndef MAIN
! CHECK-LABEL: func @relax
! CHECK: template t[1..=2*n, 0..=n + 1];
! CHECK: align u[j, i] with t[2*j, i];
! CHECK-NEXT: align v[i2, i1] with u[i2 + 1, i1];
! CHECK-NEXT: align w[i1] with t[*, i1];
! CHECK-NEXT: distribute t[cyclic(4), block];
! CHECK-NOT: distribute
! CHECK: v[j - 1, i] = u[j - 1, i] + u[j + 1, i]
! CHECK: distribute t[*, block];
! CHECK-NEXT: #[parallel]
! CHECK-NEXT: for j in 1..=n {
! CHECK-NEXT: var s
subroutine relax(n, u, v, w)
  real(8) :: u(n, n), v(n, 0:n-1), w(n), s
!HPF$ PROCESSORS p(NUMBER_OF_PROCESSORS())
!HPF$ TEMPLATE t(0:n+1, 2*n)
!HPF$ DYNAMIC t
!HPF$ ALIGN u(i, j) WITH t(i, 2*j)
!HPF$ ALIGN WITH u :: v
!HPF$ ALIGN w(:) WITH &
!HPF$   t(1:n, *)
!hpf$ distribute t(block, cyclic(4))
  call sweep(n, u, v)
!HPF$ REDISTRIBUTE t(BLOCK, *)
!HPF$ INDEPENDENT, NEW(s)
  do j = 1, n
    s = w(j) * 2
    u(:, j) = v(:, j - 1) * s
  end do
end

! CHECK-LABEL: func @sweep
! CHECK-NEXT: processors grid[1, 2];
! CHECK-NEXT: distribute a[block, *];
! CHECK-NEXT: distribute b[block, *];
subroutine sweep(n, a, b)
  real(8) :: a(n, n), b(n, n)
!HPF$ PROCESSORS grid(2, 1)
!HPF$ DISTRIBUTE (*, BLOCK) ONTO grid :: a, b
  do j = 2, n - 1
    do i = 1, n
      b(i, j) = a(i, j - 1) + a(i, j + 1)
    end do
  end do
end
#else
program test
  use support
  real(8) :: u(23, 23), v(23, 23), w(23)
  call fill(u); call fill(v); call fill(w)
  call relax(23, u, v, w)
  call show('relax', [u, v])
end
#endif

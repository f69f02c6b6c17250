! An HPF subroutine, shared among MPI ranks, links into a Fortran program and gives the sequential bits.
! RUN: rm -rf %t && mkdir %t && cd %t
! RUN: gfortran -c %S/Inputs/support.f90
! RUN: mpif90 -cpp -DMAIN -c %s -o main.o
! RUN: mpif90 -cpp -ffp-contract=off %s main.o support.o -o original
! RUN: %mpirun -np 1 ./original > expected
! RUN: lxopt -O3 --spmd %s --only=heat --emit=c -o new.c
! RUN: FileCheck %s < new.c
! RUN: mpicc -O1 -fopenmp -c new.c
! RUN: mpif90 -fopenmp main.o support.o new.o -o new
! RUN: %mpirun -np 3 ./new | diff expected -
! RUN: lxopt --spmd %s --only=heat --emit=h | FileCheck %s --check-prefix=HEADER

! HEADER: void heat_(const int32_t *n,
! HEADER-NEXT: void heat_kernel_local(MPI_Comm, int64_t n,
! HEADER-NEXT: void heat_kernel_extents(MPI_Comm, int64_t n,
! CHECK: MPI_Isend
#ifndef MAIN
subroutine heat(n, steps, u)
  integer :: steps
  real(8) :: u(n, n), v(n, n)
!HPF$ TEMPLATE t(n, n)
!HPF$ ALIGN (i, j) WITH t(i, j) :: u, v
!HPF$ DISTRIBUTE t(*, BLOCK)
  do k = 1, steps
    call average(n, u, v)
    u(2:n-1, 2:n-1) = v(2:n-1, 2:n-1)
  end do
!HPF$ REDISTRIBUTE t(BLOCK, *)
  do j = 2, n
    u(:, j) = u(:, j) + 0.5d0 * u(:, j - 1)
  end do
end

subroutine average(n, a, b)
  real(8) :: a(n, n), b(n, n)
  forall (i = 2:n-1, j = 2:n-1) b(i, j) = (a(i-1, j) + a(i+1, j) + a(i, j-1) + a(i, j+1)) / 4
end
#else
program test
  use mpi
  use support
  real(8) :: u(17, 17)
  call mpi_init(ierror)
  call mpi_comm_rank(mpi_comm_world, me, ierror)
  call fill(u)
  call heat(2, 3, u)
  call heat(17, 3, u)
  if (me == 0) call show('heat', [u])
  call mpi_finalize(ierror)
end
#endif

C Torres et al., Figure 1, in the spelling of Fortran D.
C RUN: lxopt %s | FileCheck %s
C RUN: lxopt %s --align --hnf-codegen --guard-elim --check

C CHECK: template e[0..=10, 0..=28];
C CHECK-NEXT: align a[i2, i1] with e[i2, i1];
C CHECK-NEXT: align c[i2, i1] with e[i2, i1];
C CHECK-NEXT: align b[j, i] with e[j - 1, i + 1];
C CHECK-NEXT: distribute e[*, cyclic];
      SUBROUTINE FIG1(A, B, C)
      REAL A(27, 10), B(27, 10), C(11, 8)
      DECOMPOSITION E(0:28, 0:10)
      ALIGN A, C WITH E
CHPF$ ALIGN B(I, J)
CHPF$&  WITH E(I+1, J-1)
      DISTRIBUTE E(CYCLIC, :)
      DO I1 = 1, 10
        DO I2 = 1, 8
          A(I1+2*I2, I1) = A(I1+2*I2, I1) + C(I1+1, I2)*B(I1+2*I2-1, I1)
          B(I1+2*I2, I1) = A(I1+2*I2+1, I1) - 0.25*B(I1+2*I2, I1)
        ENDDO
      ENDDO
      END

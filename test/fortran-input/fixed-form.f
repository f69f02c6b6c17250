C RUN: sh %S/Inputs/compare.sh %s %t
#ifndef MAIN
      SUBROUTINE OLD (N, A, LDA,                                        OLD00010
     1                X, INCX)                                          OLD00020
      IMPLICIT DOUBLE PRECISION (A-H, O-Z)
      PARAMETER (HALF = 0.5D0, NW = 3)
      DIMENSION A(LDA, *), X(1), W(0:NW-1)
      DATA ONE, TWO /1.0D0, -2.0D0/, W /2*0.25D0, 0.5D0/
      F(U, V) = HALF*U + V*W(2)
*     Blanks mean nothing, and two loops may end on one statement.
      DO 10 J = 1, N
      DO10,I=1,N
   10 A(I, J) = F(A(I, J), ONE) + T W O
      DO 15 K = 1. 5
      IX = 1
      IF (INCX .LT. 0) IX = (-N+1)*INCX + 1
      DO 40 I = 1, N
         IF (X(IX).LE.0.AND.1.LT.I) GO TO 20
         X(IX) = X(IX) + DO15K ! a comment
         GO TO 30
   20    X(IX) = A(I, 1)
	1      * W(MOD(I, NW))
   30    IX = IX + INCX
         IF (I .EQ. 2) GOTO 40
	A(1, I) = 0
   40 CONTINUE
      RETURN
      END

      DOUBLE PRECISION FUNCTION DOT(N, X, Y)
      REAL*8 X(*), Y(*)
      DOT = 0
      IF (N .LE. 0) GO TO 99
      DO 10 I = 1, N
         DOT = DOT + X(I)*Y(I)
   10 END DO
   99 END
#else
      PROGRAM TEST
      USE SUPPORT
      DOUBLE PRECISION A(12, 10), X(20), DOT
      DO N = 0, 10
         CALL FILL(A)
         CALL FILL(X)
         CALL OLD(N, A, 12, X, 2 - 3*MOD(N, 2))
         CALL SHOW('old', [A, X, DOT(N, A, X)])
      END DO
      END
#endif

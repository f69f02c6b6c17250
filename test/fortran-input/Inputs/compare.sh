#!/bin/sh
# compare.sh FILE SCRATCH [LXOPT-OPTION...]
# FILE holds procedures, and under `#ifdef MAIN` a program that calls them and prints bits. This runs the
# program with gfortran's procedures and with lxopt's, as C and at -O3, and fails if the outputs differ.
# FORM=obj links object files instead.
set -eu
file=$1 scratch=$2
shift 2
rm -rf "$scratch" && mkdir -p "$scratch" && cd "$scratch"
fortran="gfortran -cpp -w -O0 -ffp-contract=off -fallow-argument-mismatch"
support=$(dirname "$0")/support.f90
$fortran -c "$file" -o original.o
$fortran -c "$support" -o support.o
$fortran -c -DMAIN "$file" -o main.o
gfortran main.o support.o original.o -o original
./original > expected
test -s expected
for level in "" -O3; do
  if [ "${FORM:-c}" = obj ]; then
    lxopt $level "$@" "$file" --emit=obj -o new.o
    threads="-L$(llvm-config-22 --libdir) -Wl,-rpath,$(llvm-config-22 --libdir) -lomp"
  else
    lxopt $level "$@" "$file" --emit=c -o new.c
    cc -O2 -march=native -fopenmp -c new.c -o new.o
    threads=-fopenmp
  fi
  gfortran main.o support.o new.o $threads -o new
  ./new | diff expected -
done

# An ordinary project, which does not mention lxopt:
#   CC=lxcc cmake -B build && cmake --build build && ctest --test-dir build
cmake_minimum_required(VERSION 3.16)
project(product C)

add_compile_options(-O2)
add_executable(product main.c prog.c)

enable_testing()
add_test(NAME product COMMAND product)

# A stand-in for libcudart, and the tests that run yoke's CUDA back end on it. See docs/testing.md.

add_library(yoke_cuda_double STATIC
  runtime/address_space.cpp runtime/compiler_stubs.cpp runtime/copies.cpp runtime/device_memory.cpp
  runtime/devices.cpp runtime/driver.cpp runtime/kernels.cpp runtime/machine.cpp runtime/pinned_memory.cpp
  runtime/scheduler.cpp runtime/streams.cpp runtime/world.cpp)
target_include_directories(yoke_cuda_double PUBLIC ..)
target_link_libraries(yoke_cuda_double PUBLIC yoke::cuda doctest::doctest PRIVATE yoke_warnings)
# Tests wait for the compiler far longer than for their own code.
target_compile_options(yoke_cuda_double PUBLIC $<$<COMPILE_LANGUAGE:CXX>:-O1> $<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-O1>)
set_target_properties(yoke_cuda_double PROPERTIES CUDA_RUNTIME_LIBRARY None)

function(yoke_add_double_program name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE yoke_cuda_double yoke_warnings)
  set_target_properties(${name} PROPERTIES CUDA_RUNTIME_LIBRARY None)
endfunction()

function(yoke_add_double_test name)
  add_test(NAME cuda-double.${name} COMMAND ${ARGN})
  set_tests_properties(cuda-double.${name} PROPERTIES LABELS cuda-double TIMEOUT 300)
endfunction()

yoke_add_double_program(yoke-double-self-test behaviour_test.cpp rules_test.cpp)
target_link_libraries(yoke-double-self-test PRIVATE yoke_doctest_main)
yoke_add_double_test(self yoke-double-self-test)

if(NOT YOKE_BUILD_BENCH)
  message(STATUS "yoke: the MPI tests use the workloads of yoke-bench, and are left out")
  return()
endif()

add_executable(yoke-mpi-test main.cpp balancing.cpp data.cpp failures.cpp results.cpp sparse.cpp training.cpp)
target_include_directories(yoke-mpi-test PRIVATE ..)
target_link_libraries(yoke-mpi-test PRIVATE yoke::mpi yoke_runtime yoke_bench_support doctest::doctest yoke_warnings)
target_compile_definitions(yoke-mpi-test PRIVATE DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
target_compile_options(yoke-mpi-test PRIVATE -O0 -ffp-contract=off)
set_target_properties(yoke-mpi-test PROPERTIES UNITY_BUILD ON) # The headers are most of the time.

set(usual --test-suite=results,failures,data,training)
yoke_add_mpi_test(1-rank 1 yoke-mpi-test ${usual},balancing)
yoke_add_mpi_test(2-ranks 2 yoke-mpi-test --threads ${usual})
yoke_add_mpi_test(3-ranks 3 yoke-mpi-test ${usual})
yoke_add_mpi_test(4-ranks 4 yoke-mpi-test --threads ${usual})
yoke_add_mpi_test(memory 3 yoke-mpi-test --test-suite=memory)
yoke_add_mpi_test(large 2 yoke-mpi-test --test-suite=large)
yoke_add_mpi_test(bench 3 yoke-bench-mpi --json) # It checks its results, but not its timings.

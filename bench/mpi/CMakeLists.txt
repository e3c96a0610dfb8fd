# A program of its own, so that yoke-bench needs no MPI.
add_executable(yoke-bench-mpi main.cpp)
target_link_libraries(yoke-bench-mpi PRIVATE yoke::mpi yoke_runtime yoke_bench_output yoke_warnings)
target_compile_options(yoke-bench-mpi PRIVATE $<$<CONFIG:Release>:-O2>)

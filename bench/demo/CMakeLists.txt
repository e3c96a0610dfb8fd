add_executable(yoke-bench-demo kinds.cpp main.cpp)
target_link_libraries(yoke-bench-demo PRIVATE yoke_bench_running CLI11::CLI11 yoke_warnings)
set_target_properties(yoke-bench-demo PROPERTIES EXCLUDE_FROM_ALL ${YOKE_QUICK})
# The option parser is slow to optimise, and its speed does not matter.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O0>)

if(YOKE_HAS_CUDA)
  set_source_files_properties(kinds.cpp PROPERTIES LANGUAGE CUDA)
  target_link_libraries(yoke-bench-demo PRIVATE yoke::cuda)
endif()

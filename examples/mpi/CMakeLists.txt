add_executable(example-mpi-heat heat.cpp)
target_link_libraries(example-mpi-heat PRIVATE yoke::mpi yoke_runtime yoke_warnings)
target_compile_options(example-mpi-heat PRIVATE $<$<CONFIG:Release>:-O1>)
set_target_properties(example-mpi-heat PROPERTIES UNITY_BUILD OFF) # So that the lint goes by the rules for examples.
if(YOKE_BUILD_TESTS)
  yoke_add_mpi_test(example 3 example-mpi-heat)
endif()

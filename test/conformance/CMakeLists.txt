# The suite is headers. Here it is built for the host and emulated back ends; cuda_double and gpu build it for CUDA.

set(CMAKE_CXX_FLAGS_RELEASE -O1) # It waits for the compiler far longer than for its own code. Assertions stay on.

add_executable(yoke-conformance-test without_cuda.cpp algorithms.cpp)
target_link_libraries(yoke-conformance-test PRIVATE yoke_runtime yoke_doctest_main yoke_warnings)

add_test(NAME conformance COMMAND yoke-conformance-test)
set_tests_properties(conformance PROPERTIES TIMEOUT 300)

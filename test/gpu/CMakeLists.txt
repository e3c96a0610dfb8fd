# These need no GPU.

add_executable(yoke-block-cache-test block_cache_test.cpp)
target_link_libraries(yoke-block-cache-test PRIVATE yoke::yoke yoke_doctest_main yoke_warnings)
add_test(NAME cuda.block-cache COMMAND yoke-block-cache-test)

find_package(Python3 QUIET COMPONENTS Interpreter)
if(Python3_FOUND)
  add_test(NAME cuda.bundle-script COMMAND "${Python3_EXECUTABLE}" -B "${CMAKE_CURRENT_SOURCE_DIR}/test_run_bundle.py")
endif()

# With no option but those that the README gives.
set(plain_nvcc "${CMAKE_CUDA_COMPILER}" -std=c++20 --extended-lambda "-I${PROJECT_SOURCE_DIR}/include"
               "-I$<JOIN:$<TARGET_PROPERTY:TBB::tbb,INTERFACE_INCLUDE_DIRECTORIES>,$<SEMICOLON>-I>")
if(CMAKE_CUDA_HOST_COMPILER)
  list(APPEND plain_nvcc "-ccbin=${CMAKE_CUDA_HOST_COMPILER}")
endif()
foreach(case body constexpr_body lambda op callee)
  add_test(NAME cuda.rejects-host-only-${case}
           COMMAND "${CMAKE_COMMAND}" -DCASE=${case} "-DCOMPILE=${plain_nvcc}"
                   -P "${CMAKE_CURRENT_SOURCE_DIR}/expect_rejection.cmake")
  set_tests_properties(cuda.rejects-host-only-${case} PROPERTIES LABELS slow)
endforeach()

if(YOKE_QUICK)
  return()
endif()

# Tests for real GPUs. Without one they exit with 77, which CTest reports as skipped.

function(yoke_add_gpu_test name)
  add_test(NAME gpu.${name} COMMAND ${ARGN})
  set_tests_properties(gpu.${name} PROPERTIES LABELS gpu SKIP_RETURN_CODE 77 TIMEOUT 600 RESOURCE_LOCK gpu)
endfunction()

# Tests wait for the compiler far longer than for their own host code.
set(CMAKE_CXX_FLAGS_RELEASE "-O0 -DNDEBUG")
set(CMAKE_CUDA_FLAGS_RELEASE "-O0 -DNDEBUG")

add_library(yoke_gpu_main OBJECT main.cpp)
target_compile_definitions(yoke_gpu_main PUBLIC DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
target_link_libraries(yoke_gpu_main PUBLIC yoke::cuda yoke_runtime doctest::doctest PRIVATE yoke_warnings)

add_executable(yoke-gpu-test hardware_test.cu interop_test.cpp kernels_test.cu)
target_link_libraries(yoke-gpu-test PRIVATE yoke_gpu_main yoke_warnings)
yoke_add_gpu_test(all yoke-gpu-test)
yoke_add_gpu_test(partition yoke-gpu-test --no-skip --test-case=partition)
yoke_add_gpu_test(fault yoke-gpu-test --no-skip --test-case=fault)

add_executable(yoke-gpu-conformance conformance.cu algorithms.cu)
target_link_libraries(yoke-gpu-conformance PRIVATE yoke_gpu_main yoke_warnings)
yoke_add_gpu_test(conformance yoke-gpu-conformance)

# The same objects on the stand-in. Billions of indices are too many for it.
yoke_relink_on_stand_in(yoke-gpu-test)
yoke_add_stand_in_test(gpu-cases --strict yoke-gpu-test --source-file-exclude=*/hardware_test.cu)
yoke_add_stand_in_test(gpu-hardware --allow=bad_argument yoke-gpu-test --source-file=*/hardware_test.cu
                       "--test-case-exclude=more than 2^32*")
yoke_add_stand_in_test(gpu-partition "--strict --sms=32" yoke-gpu-test --no-skip --test-case=partition)
yoke_add_stand_in_test(gpu-fault --allow=illegal_access yoke-gpu-test --no-skip --test-case=fault)
yoke_relink_on_stand_in(yoke-gpu-conformance)
yoke_add_stand_in_test(gpu-conformance --strict yoke-gpu-conformance)
# cuda-double.conformance has the many seeds. This one adds the algorithms.
set_property(TEST cuda-double.gpu-conformance APPEND PROPERTY ENVIRONMENT YOKE_TEST_SEEDS=8)

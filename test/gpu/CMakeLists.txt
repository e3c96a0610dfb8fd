# These need no GPU.

add_executable(yoke-block-cache-test block_cache_test.cpp)
target_link_libraries(yoke-block-cache-test PRIVATE yoke::yoke yoke_doctest_main yoke_warnings)
add_test(NAME cuda.block-cache COMMAND yoke-block-cache-test)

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

# These need no kernel but yoke's own, so the stand-in for the CUDA runtime runs the same objects.
add_library(yoke_gpu_cases OBJECT kernels_test.cu interop_test.cpp)
target_link_libraries(yoke_gpu_cases PRIVATE yoke::cuda yoke_runtime yoke_doctest_main yoke_warnings)
# Tests wait for the compiler far longer than for their own host code.
set(quick_build $<$<COMPILE_LANGUAGE:CXX>:-O0> $<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-O0>)
target_compile_options(yoke_gpu_cases PRIVATE ${quick_build})

add_library(yoke_gpu_main OBJECT main.cpp)
target_compile_options(yoke_gpu_main PRIVATE ${quick_build})
target_compile_definitions(yoke_gpu_main PUBLIC DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
target_link_libraries(yoke_gpu_main PUBLIC yoke::cuda yoke_runtime doctest::doctest PRIVATE yoke_warnings)

add_executable(yoke-gpu-test hardware_test.cu $<TARGET_OBJECTS:yoke_gpu_cases>)
target_link_libraries(yoke-gpu-test PRIVATE yoke_gpu_main yoke_warnings)
target_compile_options(yoke-gpu-test PRIVATE ${quick_build})
yoke_add_gpu_test(all yoke-gpu-test)
yoke_add_gpu_test(partition yoke-gpu-test --no-skip --test-case=partition)
yoke_add_gpu_test(fault yoke-gpu-test --no-skip --test-case=fault)

add_executable(yoke-gpu-conformance conformance.cu algorithms.cu)
target_link_libraries(yoke-gpu-conformance PRIVATE yoke_gpu_main yoke_warnings)
target_compile_options(yoke-gpu-conformance PRIVATE ${quick_build})
yoke_add_gpu_test(conformance yoke-gpu-conformance)

if(TARGET yoke_cuda_double)
  yoke_add_double_program(yoke-gpu-test-on-double double_main.cpp $<TARGET_OBJECTS:yoke_gpu_cases>)
  target_link_libraries(yoke-gpu-test-on-double PRIVATE yoke_runtime)
  yoke_add_double_test(gpu-cases yoke-gpu-test-on-double)
endif()

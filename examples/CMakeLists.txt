# They take far longer to compile than to run.
set(CMAKE_CXX_FLAGS_RELEASE -O1)
set(CMAKE_CUDA_FLAGS_RELEASE -O1)
set(CMAKE_UNITY_BUILD OFF) # Each is one file, which clang-tidy checks by the rules of this folder.

# Every example checks its own result, so each is a test too.
# yoke_add_example(<name> <source> <library>... [TEST_WITH <argument>...])
function(yoke_add_example name source)
  cmake_parse_arguments(PARSE_ARGV 2 example "" "" TEST_WITH)
  add_executable(example-${name} ${source})
  target_link_libraries(example-${name} PRIVATE ${example_UNPARSED_ARGUMENTS} yoke_warnings)
  if(YOKE_BUILD_TESTS)
    add_test(NAME example.${name} COMMAND example-${name} ${example_TEST_WITH})
    set_tests_properties(example.${name} PROPERTIES LABELS example TIMEOUT 300)
  endif()
endfunction()

yoke_add_example(axpy axpy.cpp yoke_runtime)
yoke_add_example(heat heat.cpp yoke_runtime)
yoke_add_example(kmeans kmeans.cpp yoke_runtime)
if(YOKE_BUILD_BENCH AND NOT YOKE_QUICK)
  add_subdirectory(fashion_mnist)
  yoke_add_example(page-rank page_rank.cpp yoke_runtime yoke_bench_readers)
  yoke_add_example(image-stream image_stream.cpp yoke_runtime yoke_bench_input)
  if(YOKE_BUILD_TESTS)
    set_tests_properties(example.image-stream PROPERTIES SKIP_RETURN_CODE 77)
  endif()
  yoke_add_example(transform-2d transform_2d.cpp yoke_runtime)
endif()

if(YOKE_HAS_CUDA AND NOT YOKE_QUICK)
  yoke_add_example(chunks chunks.cu yoke::cuda yoke_runtime)
  # The same text, compiled by nvcc, runs on the GPUs as well.
  configure_file(axpy.cpp axpy.cu COPYONLY)
  yoke_add_example(axpy-nvcc "${CMAKE_CURRENT_BINARY_DIR}/axpy.cu" yoke::cuda yoke_runtime)
  add_subdirectory(cuda)
endif()

yoke_add_example(path-tracer path_tracer/main.cpp yoke_runtime TEST_WITH room.ppm 3)
# The picture has the same bits on every device only if no compiler fuses a multiplication with an addition.
target_compile_options(example-path-tracer PRIVATE -ffp-contract=off $<$<COMPILE_LANG_AND_ID:CUDA,NVIDIA>:--fmad=false>
                                                   $<$<AND:$<CONFIG:Release>,$<COMPILE_LANGUAGE:CXX>>:-O2>)
if(YOKE_HAS_CUDA AND NOT YOKE_QUICK)
  set_source_files_properties(path_tracer/main.cpp PROPERTIES LANGUAGE CUDA)
  target_link_libraries(example-path-tracer PRIVATE yoke::cuda)
endif()

if(NOT YOKE_QUICK)
  yoke_find_eigen()
  if(NOT TARGET Eigen3::Eigen)
    message(STATUS "yoke: Eigen is not installed, so the Cholesky example is left out")
  else()
    yoke_add_example(cholesky cholesky/main.cpp yoke_runtime Eigen3::Eigen)
    if(YOKE_HAS_CUDA AND TARGET CUDA::cublas AND TARGET CUDA::cusolver)
      target_compile_definitions(example-cholesky PRIVATE CHOLESKY_ON_GPUS)
      target_link_libraries(example-cholesky PRIVATE yoke::cuda CUDA::cublas CUDA::cusolver)
    endif()
  endif()
endif()

# They take far longer to compile than to run.
set(CMAKE_CXX_FLAGS_RELEASE -O1)
set(CMAKE_CUDA_FLAGS_RELEASE -O1)

# Every example checks its own result, so each is a test too.
function(yoke_add_example name source)
  add_executable(example-${name} ${source})
  target_link_libraries(example-${name} PRIVATE ${ARGN} yoke_warnings)
  if(YOKE_BUILD_TESTS)
    add_test(NAME example.${name} COMMAND example-${name})
    set_tests_properties(example.${name} PROPERTIES LABELS example TIMEOUT 300)
  endif()
endfunction()

yoke_add_example(axpy axpy.cpp yoke::yoke)
yoke_add_example(heat heat.cpp yoke_runtime)
yoke_add_example(kmeans kmeans.cpp yoke_runtime)

if(YOKE_HAS_CUDA)
  yoke_add_example(chunks chunks.cu yoke::cuda yoke_runtime)
endif()

if(YOKE_HAS_CUDA AND NOT YOKE_QUICK)
  # The same text, compiled by nvcc, runs on the GPUs as well.
  configure_file(axpy.cpp axpy.cu COPYONLY)
  yoke_add_example(axpy-nvcc "${CMAKE_CURRENT_BINARY_DIR}/axpy.cu" yoke::cuda)
  add_subdirectory(cuda)
endif()

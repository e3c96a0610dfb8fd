# These need a GPU. Without one they return 77, which CTest reports as skipped.
function(yoke_add_gpu_example name)
  yoke_add_example(${name} ${name}.cpp yoke::cuda yoke_runtime)
  target_link_libraries(example-${name} PRIVATE ${ARGN})
  if(YOKE_BUILD_TESTS)
    set_tests_properties(example.${name} PROPERTIES SKIP_RETURN_CODE 77)
  endif()
endfunction()

yoke_add_gpu_example(device_pointers)
if(TARGET CUDA::cublas)
  yoke_add_gpu_example(cublas CUDA::cublas)
endif()

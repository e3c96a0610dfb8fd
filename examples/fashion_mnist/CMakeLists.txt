# The model and the data are in yoke_fashion, which bench/train defines where Eigen is installed.
yoke_find_eigen()
if(NOT TARGET Eigen3::Eigen)
  return()
endif()

set(gpu_libraries)
if(YOKE_HAS_CUDA AND TARGET CUDA::cublas)
  set_source_files_properties(main.cpp PROPERTIES LANGUAGE CUDA)
  set(gpu_libraries yoke::cuda CUDA::cublas)
endif()

# The trainer's own loops are compiled here, and they need vectorising.
set(CMAKE_CXX_FLAGS_RELEASE -O3)
set(CMAKE_CUDA_FLAGS_RELEASE -O3)

yoke_add_example(fashion-mnist "main.cpp;plot.cpp" yoke_fashion ${gpu_libraries})
if(YOKE_BUILD_TESTS)
  set_tests_properties(example.fashion-mnist PROPERTIES SKIP_RETURN_CODE 77)
endif()

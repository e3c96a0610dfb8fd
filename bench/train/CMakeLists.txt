yoke_find_eigen()
if(NOT TARGET Eigen3::Eigen)
  message(STATUS "yoke: Eigen is not installed, so `yoke-bench train` and the Fashion-MNIST example are left out")
  return()
endif()

# The example's model and data, which the benchmark trains too.
set(example "${PROJECT_SOURCE_DIR}/examples/fashion_mnist")
add_library(yoke_fashion STATIC "${example}/data_set.cpp" "${example}/perceptron.cpp")
target_include_directories(yoke_fashion PUBLIC "${example}")
target_link_libraries(yoke_fashion PUBLIC yoke_runtime PRIVATE yoke_bench_support Eigen3::Eigen yoke_warnings)

target_sources(yoke-bench PRIVATE train_command.cpp trial.cpp)
target_link_libraries(yoke-bench PRIVATE yoke_fashion)
target_compile_definitions(yoke-bench PRIVATE YOKE_BENCH_TRAIN)

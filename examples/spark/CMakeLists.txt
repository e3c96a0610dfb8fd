# Nothing here is part of `all`: scripts/spark-example builds what it needs.

function(yoke_add_spark_library name source)
  add_library(${name} MODULE EXCLUDE_FROM_ALL ${source})
  target_include_directories(${name} PRIVATE .)
  target_link_libraries(${name} PRIVATE yoke_runtime yoke_warnings ${ARGN})
  target_compile_options(${name} PRIVATE $<$<AND:$<CONFIG:Release>,$<COMPILE_LANGUAGE:CXX>>:-O2>)
  set_target_properties(${name} PROPERTIES CXX_VISIBILITY_PRESET hidden CUDA_VISIBILITY_PRESET hidden)
endfunction()

yoke_add_spark_library(example-spark kmeans.cpp)
if(YOKE_HAS_CUDA)
  set(CMAKE_CUDA_FLAGS_RELEASE -O2)
  configure_file(kmeans.cpp kmeans.cu COPYONLY)
  yoke_add_spark_library(example-spark-nvcc "${CMAKE_CURRENT_BINARY_DIR}/kmeans.cu" yoke::cuda)
endif()

if(YOKE_BUILD_BENCH) # It has the IDX reader, and finds zlib.
  set(bench "${PROJECT_SOURCE_DIR}/bench")
  add_executable(example-spark-plain EXCLUDE_FROM_ALL plain_kmeans.cpp "${bench}/input/idx.cpp"
                                                      "${bench}/input/input_file.cpp")
  target_include_directories(example-spark-plain PRIVATE "${bench}")
  target_link_libraries(example-spark-plain PRIVATE yoke::json ZLIB::ZLIB yoke_warnings)
endif()

yoke_require_cli11()
yoke_require_benchmark()
yoke_require_zlib()

add_library(yoke_bench_output STATIC output.cpp)
target_include_directories(yoke_bench_output PUBLIC .)
target_link_libraries(yoke_bench_output PUBLIC yoke::json PRIVATE yoke_warnings)

if(YOKE_HAS_CUDA AND EXISTS "${CMAKE_CURRENT_SOURCE_DIR}/gpu/CMakeLists.txt")
  add_subdirectory(gpu)
endif()

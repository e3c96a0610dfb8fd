yoke_require_doctest()

add_library(yoke_doctest_main STATIC doctest_main.cpp)
target_compile_features(yoke_doctest_main PUBLIC cxx_std_20)
target_compile_definitions(yoke_doctest_main PUBLIC DOCTEST_CONFIG_SUPER_FAST_ASSERTS) # They compile faster.
target_link_libraries(yoke_doctest_main PUBLIC doctest::doctest)

set(suites core scenarios)
if(YOKE_HAS_CUDA)
  list(APPEND suites cuda_double gpu)
endif()
list(APPEND suites conformance package bench)
foreach(suite IN LISTS suites)
  if(EXISTS "${CMAKE_CURRENT_SOURCE_DIR}/${suite}/CMakeLists.txt")
    add_subdirectory(${suite})
  endif()
endforeach()

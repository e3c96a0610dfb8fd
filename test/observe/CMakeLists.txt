# One source file, since most of the time goes to the headers.
add_executable(yoke-observe-test observe.cpp)
target_include_directories(yoke-observe-test PRIVATE "${PROJECT_SOURCE_DIR}/bench")
target_link_libraries(yoke-observe-test PRIVATE yoke_runtime yoke::json yoke_doctest_main yoke_warnings)
target_compile_options(yoke-observe-test PRIVATE -O0)

foreach(suite report trace devices observer dot host)
  add_test(NAME observe.${suite} COMMAND yoke-observe-test --test-suite=${suite})
  set_tests_properties(observe.${suite} PROPERTIES TIMEOUT 300 FAIL_REGULAR_EXPRESSION "test cases: +0 ")
endforeach()

set(CMAKE_CXX_FLAGS_RELEASE -O1) # Assertions stay on.

add_executable(yoke-seeded-test seeded.cpp)
target_include_directories(yoke-seeded-test PRIVATE ..)
target_link_libraries(yoke-seeded-test PRIVATE yoke_runtime yoke_doctest_main yoke_warnings)

foreach(suite seeds long-runs)
  add_test(NAME seeded.${suite} COMMAND yoke-seeded-test --test-suite=${suite})
  set_tests_properties(seeded.${suite} PROPERTIES TIMEOUT 600 SKIP_REGULAR_EXPRESSION "test cases: +0 ")
endforeach()
set_tests_properties(seeded.long-runs PROPERTIES LABELS slow)

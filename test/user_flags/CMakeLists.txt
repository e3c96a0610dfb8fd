# The headers in a file with other libraries' macros and -ffast-math. Only the full build has the runtime in it too.
add_executable(yoke-user-flags-test user_flags.cpp)
target_include_directories(yoke-user-flags-test PRIVATE .. "${PROJECT_SOURCE_DIR}/bench")
target_link_libraries(yoke-user-flags-test PRIVATE yoke::json yoke_doctest_main yoke_warnings
                                                   $<$<BOOL:${YOKE_QUICK}>:yoke_runtime>)
target_compile_options(yoke-user-flags-test PRIVATE -O1 -ffast-math)
add_test(NAME user-flags.program COMMAND yoke-user-flags-test)
set_tests_properties(user-flags.program PROPERTIES TIMEOUT 300)
if(NOT YOKE_QUICK)
  set_property(TEST user-flags.program PROPERTY LABELS slow)
endif()

find_package(Python3 3.9 QUIET COMPONENTS Interpreter)
if(Python3_FOUND)
  add_test(NAME user-flags.headers COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/test_headers.py")
endif()

find_package(Python3 3.9 QUIET COMPONENTS Interpreter)
if(Python3_FOUND)
  add_test(NAME user-flags.headers COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/test_headers.py")
endif()

if(YOKE_QUICK)
  return()
endif()

# All the headers, with the runtime, in a file with other libraries' macros and -ffast-math.
add_executable(yoke-user-flags-test user_flags.cpp)
target_include_directories(yoke-user-flags-test PRIVATE .. "${PROJECT_SOURCE_DIR}/bench")
target_link_libraries(yoke-user-flags-test PRIVATE yoke::json yoke_doctest_main yoke_warnings)
target_compile_options(yoke-user-flags-test PRIVATE -O1 -ffast-math)
add_test(NAME user-flags.program COMMAND yoke-user-flags-test)
set_tests_properties(user-flags.program PROPERTIES LABELS slow TIMEOUT 300)

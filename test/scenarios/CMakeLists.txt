# check_schedule.py shares no code with the library, which is what makes its verdict worth having.

find_package(Python3 3.9 QUIET COMPONENTS Interpreter)
if(NOT YOKE_BUILD_BENCH OR NOT Python3_FOUND)
  message(STATUS "yoke: the scenario tests need yoke-bench and Python 3.9, and are left out")
  return()
endif()

foreach(suite Targets Baselines Files Random)
  string(TOLOWER "scenarios.${suite}" name)
  add_test(NAME ${name} COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/test_scenarios.py" ${suite})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "YOKE_BENCH=$<TARGET_FILE:yoke-bench>" TIMEOUT 900)
endforeach()
set_tests_properties(scenarios.random PROPERTIES LABELS slow)

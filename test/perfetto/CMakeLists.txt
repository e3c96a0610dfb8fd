set(YOKE_PERFETTO_PYTHON "" CACHE FILEPATH "A Python that has test/perfetto/requirements.txt, for the test in Perfetto")
if(NOT YOKE_PERFETTO_PYTHON)
  return()
endif()

add_test(NAME perfetto COMMAND "${YOKE_PERFETTO_PYTHON}" -B "${CMAKE_CURRENT_SOURCE_DIR}/test_perfetto.py")
set_tests_properties(perfetto PROPERTIES LABELS slow TIMEOUT 300 ENVIRONMENT "YOKE_BENCH=$<TARGET_FILE:yoke-bench>")

add_executable(yoke-core-test control.cpp memory.cpp balancing.cpp placement.cpp executor.cpp control_flow.cpp
                              overlapping_runs.cpp tiled_matrix.cpp stopping.cpp aliases.cpp process.cpp policies.cpp
                              simulator.cpp replay.cpp streams.cpp jobs.cpp job_placement.cpp prefetch.cpp)
target_link_libraries(yoke-core-test PRIVATE yoke_runtime yoke::json yoke_doctest_main yoke_warnings)
target_compile_definitions(yoke-core-test PRIVATE YOKE_SAMPLES="${CMAKE_CURRENT_SOURCE_DIR}/samples")
target_compile_options(yoke-core-test PRIVATE -O0)
set_target_properties(yoke-core-test PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 9) # The headers are most of the time.

foreach(suite control memory balancing placement executor control-flow overlapping-runs tiled_matrix stopping aliases
              process policies simulator replay streams jobs prefetch)
  add_test(NAME core.${suite} COMMAND yoke-core-test --test-suite=${suite})
  set_tests_properties(core.${suite} PROPERTIES TIMEOUT 300 FAIL_REGULAR_EXPRESSION "test cases: +0 ")
endforeach()

# Each ends its process from a body or a predicate, before doctest can print its summary.
foreach(place emulated threads arena background predicate)
  add_test(NAME core.exit-${place} COMMAND yoke-core-test --no-skip --test-suite=exit "--test-case=${place}:*")
  set_tests_properties(core.exit-${place} PROPERTIES TIMEOUT 60 FAIL_REGULAR_EXPRESSION "test cases:")
endforeach()

# Apart, since it replaces operator new.
add_library(yoke_failing_new OBJECT failing_new.cpp)
target_compile_features(yoke_failing_new PUBLIC cxx_std_20)
target_link_libraries(yoke_failing_new PRIVATE yoke_warnings)
add_executable(yoke-out-of-memory-test out_of_memory.cpp)
target_link_libraries(yoke-out-of-memory-test PRIVATE yoke_failing_new yoke_runtime yoke_doctest_main yoke_warnings)
target_compile_options(yoke-out-of-memory-test PRIVATE -O0)
add_test(NAME core.out-of-memory COMMAND yoke-out-of-memory-test)
set_tests_properties(core.out-of-memory PROPERTIES LABELS slow TIMEOUT 600)

add_executable(yoke-checked-test checked.cpp)
target_link_libraries(yoke-checked-test PRIVATE yoke_runtime yoke_doctest_main yoke_warnings)
target_compile_definitions(yoke-checked-test PRIVATE YOKE_CHECKED)
target_compile_options(yoke-checked-test PRIVATE -O0)
add_test(NAME core.checked COMMAND yoke-checked-test)

function(yoke_add_rejection case message)
  add_test(NAME core.rejects-${case}
           COMMAND "${CMAKE_CXX_COMPILER}" -std=c++20 -fsyntax-only "-I${PROJECT_SOURCE_DIR}/include" -DCASE_${case}
                   "${CMAKE_CURRENT_SOURCE_DIR}/rejected.cpp")
  set_tests_properties(core.rejects-${case} PROPERTIES LABELS slow PASS_REGULAR_EXPRESSION "assertion failed[^\n]*${message}"
                                                       FAIL_REGULAR_EXPRESSION "error: .*error: ")
endfunction()

yoke_add_rejection(narrowing "would be narrowed")
yoke_add_rejection(no_result "must return a value")
yoke_add_rejection(unary_op "must join two values")
yoke_add_rejection(auto_chunk "not auto")
yoke_add_rejection(index_for_chunk "with a host_chunk or cuda_chunk")
yoke_add_rejection(written_read "for read")
yoke_add_rejection(missing_view "one argument per access")
yoke_add_rejection(missing_index "with an index")
yoke_add_rejection(mutable_body "not mutable")
yoke_add_rejection(bare_buffer "such as read")
yoke_add_rejection(body_first "and then one body")
yoke_add_rejection(number_for_mapper "a mapper is halo")

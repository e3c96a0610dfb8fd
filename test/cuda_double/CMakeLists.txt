# A stand-in for libcudart, and the tests that run yoke's CUDA back end on it. See docs/stand-in.md.

# These programs wait for the compiler far longer than for their own code. Assertions stay on.
set(CMAKE_CXX_FLAGS_RELEASE -O1)
set(CMAKE_CUDA_FLAGS_RELEASE -O0) # For the host. nvcc optimises device code all the same.

add_subdirectory(ptx)

# Has nvcc embed the code that the stand-in runs, whatever else it builds for.
add_library(yoke_stand_in_code INTERFACE)
target_compile_options(yoke_stand_in_code INTERFACE
  "$<$<COMPILE_LANGUAGE:CUDA>:--generate-code=arch=compute_75,code=compute_75;-no-compress>")

# It can be linked into any program.
add_library(yoke_cuda_double_runtime STATIC
  runtime/address_space.cpp runtime/compiler_stubs.cpp runtime/copies.cpp runtime/device_memory.cpp
  runtime/devices.cpp runtime/driver.cpp runtime/errors.cpp runtime/events.cpp runtime/host_functions.cpp
  runtime/gpu_view.cpp runtime/graphs.cpp runtime/kernel_lookup.cpp runtime/kernels.cpp runtime/modules.cpp runtime/symbols.cpp
  runtime/machine.cpp runtime/per_thread_calls.cpp runtime/pinned_memory.cpp runtime/profiler.cpp
  runtime/properties.cpp runtime/races.cpp runtime/scheduler.cpp runtime/streams.cpp runtime/waits.cpp
  runtime/world.cpp)
target_include_directories(yoke_cuda_double_runtime PUBLIC ..)
target_link_libraries(yoke_cuda_double_runtime PUBLIC yoke::cuda yoke_stand_in_code PRIVATE yoke_ptx yoke_warnings)
set_target_properties(yoke_cuda_double_runtime PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0) # The headers are most of the time.

# With the machine that fails a doctest case.
add_library(yoke_cuda_double STATIC test_machine.cpp)
target_link_libraries(yoke_cuda_double PUBLIC yoke_cuda_double_runtime doctest::doctest PRIVATE yoke_warnings)

# Virtual time for the host's threads, which the timed mode needs. See docs/stand-in.md.
add_library(yoke_cuda_double_timed STATIC timed/thread_scheduler.cpp timed/virtual_time.cpp)
target_include_directories(yoke_cuda_double_timed PUBLIC ..)
target_compile_features(yoke_cuda_double_timed PUBLIC cxx_std_20)
target_link_libraries(yoke_cuda_double_timed PUBLIC ${CMAKE_DL_LIBS} PRIVATE yoke_warnings)

set_target_properties(yoke_cuda_double_runtime yoke_cuda_double yoke_cuda_double_timed PROPERTIES CUDA_RUNTIME_LIBRARY None)

add_subdirectory(standalone)

function(yoke_add_double_program name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE yoke_cuda_double yoke_warnings)
  set_target_properties(${name} PROPERTIES CUDA_RUNTIME_LIBRARY None)
endfunction()

function(yoke_add_double_test name)
  add_test(NAME cuda-double.${name} COMMAND ${ARGN})
  set_tests_properties(cuda-double.${name} PROPERTIES LABELS cuda-double TIMEOUT 300)
endfunction()

yoke_add_double_program(yoke-double-self-test behaviour_test.cpp device_code_test.cu ordinary_calls_test.cpp rules_test.cpp scheduler_test.cpp)
target_link_libraries(yoke-double-self-test PRIVATE yoke_doctest_main)
yoke_add_double_test(self yoke-double-self-test)

yoke_add_double_program(yoke-double-backend-test backend_test.cu)
target_link_libraries(yoke-double-backend-test PRIVATE yoke_doctest_main yoke_failing_new yoke_runtime yoke::json)
yoke_add_double_test(conformance yoke-double-backend-test --test-suite=conformance)
set_tests_properties(cuda-double.conformance PROPERTIES TIMEOUT 900) # With the seeds of CI it takes four minutes.
set_property(TEST cuda-double.conformance APPEND PROPERTY LABELS slow)
yoke_add_double_test(conformance-few-seeds yoke-double-backend-test --test-suite=conformance)
set_tests_properties(cuda-double.conformance-few-seeds PROPERTIES ENVIRONMENT YOKE_TEST_SEEDS=4)
yoke_add_double_test(faults yoke-double-backend-test --test-suite=faults)
set_property(TEST cuda-double.faults APPEND PROPERTY LABELS slow)
set_tests_properties(cuda-double.faults PROPERTIES TIMEOUT 900) # It takes two minutes on an idle machine.
yoke_add_double_test(one-cpu yoke-double-backend-test "--test-suite=one CPU")
yoke_add_double_test(backend yoke-double-backend-test "--test-suite-exclude=conformance,faults,one CPU")

yoke_add_double_program(yoke-double-timed-test timed/clock_test.cpp)
target_link_libraries(yoke-double-timed-test PRIVATE yoke_cuda_double_timed yoke_doctest_main)
yoke_add_double_test(timed-clock yoke-double-timed-test --test-suite=clock)

if(YOKE_QUICK)
  return()
endif()

yoke_add_double_program(yoke-double-balancing-test timed/balancing_test.cu timed/busy_kernel.cu)
target_link_libraries(yoke-double-balancing-test PRIVATE yoke_cuda_double_timed yoke_doctest_main yoke_runtime)
foreach(suite calls solver equal unequal)
  yoke_add_double_test(timed-${suite} yoke-double-balancing-test --test-suite=${suite})
  set_property(TEST cuda-double.timed-${suite} APPEND PROPERTY LABELS slow)
endforeach()

find_package(Python3 QUIET COMPONENTS Interpreter)
if(Python3_FOUND)
  yoke_add_double_test(script "${Python3_EXECUTABLE}" -B "${CMAKE_CURRENT_SOURCE_DIR}/standalone/test_run_without_gpu.py")
  set_tests_properties(cuda-double.script PROPERTIES LABELS "cuda-double;slow" TIMEOUT 900
                       ENVIRONMENT "YOKE_BUILD_ROOT=${CMAKE_CURRENT_BINARY_DIR}")
endif()

# The same two parts as objects and as shared libraries, each in both orders.
add_library(yoke_host_part OBJECT linking/host_part.cpp)
add_library(yoke_cuda_part OBJECT linking/cuda_part.cu)
foreach(part yoke_host_part yoke_cuda_part)
  target_include_directories(${part} PRIVATE ..)
  target_link_libraries(${part} PUBLIC yoke::yoke PRIVATE yoke_stand_in_code yoke_warnings)
  # Without inlining, the linker has every chance to pick the wrong one of two equal symbols.
  target_compile_options(${part} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O0>)
  add_library(${part}_shared SHARED $<TARGET_OBJECTS:${part}>)
  target_link_libraries(${part}_shared PRIVATE yoke::yoke)
  set_target_properties(${part} ${part}_shared PROPERTIES
    POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden CUDA_VISIBILITY_PRESET hidden CUDA_RUNTIME_LIBRARY None)
endforeach()

add_library(yoke_linking_test OBJECT linking/linking_test.cpp)
target_link_libraries(yoke_linking_test PUBLIC yoke_cuda_double yoke_doctest_main PRIVATE yoke_warnings)

function(yoke_add_linking_test name)
  yoke_add_double_program(yoke-double-${name})
  target_link_libraries(yoke-double-${name} PRIVATE ${ARGN} yoke_linking_test)
  yoke_add_double_test(${name} yoke-double-${name})
endfunction()

yoke_add_linking_test(objects-host-first yoke_host_part yoke_cuda_part)
yoke_add_linking_test(objects-cuda-first yoke_cuda_part yoke_host_part)
yoke_add_linking_test(libraries-host-first yoke_host_part_shared yoke_cuda_part_shared)
yoke_add_linking_test(libraries-cuda-first yoke_cuda_part_shared yoke_host_part_shared)

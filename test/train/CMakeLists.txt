add_executable(yoke-train-test controller.cpp trainer.cpp)
target_include_directories(yoke-train-test PRIVATE .. "${PROJECT_SOURCE_DIR}/bench")
target_link_libraries(yoke-train-test PRIVATE yoke_runtime yoke_doctest_main yoke_warnings)
target_compile_definitions(yoke-train-test PRIVATE YOKE_SAMPLES="${CMAKE_CURRENT_SOURCE_DIR}/samples")
target_compile_options(yoke-train-test PRIVATE -O0)

foreach(suite controller trainer checkpoint killed)
  add_test(NAME train.${suite} COMMAND yoke-train-test --test-suite=${suite})
  set_tests_properties(train.${suite} PROPERTIES TIMEOUT 300 FAIL_REGULAR_EXPRESSION "test cases: +0 ")
endforeach()

if(TARGET yoke_fashion)
  target_link_libraries(yoke-train-test PRIVATE yoke_fashion)
  target_compile_definitions(yoke-train-test PRIVATE YOKE_WITH_REAL_MODEL)
  add_test(NAME train.real-model COMMAND yoke-train-test --test-suite=real-model)
  # Without the data set it skips its one case.
  set_tests_properties(train.real-model PROPERTIES TIMEOUT 300 SKIP_REGULAR_EXPRESSION "test cases: +0 ")
endif()

if(TARGET yoke_cuda_double AND NOT YOKE_QUICK)
  set(CMAKE_CUDA_FLAGS_RELEASE -O0)
  add_library(yoke_train_gpu_cases OBJECT gpu.cu)
  target_include_directories(yoke_train_gpu_cases PUBLIC ..)
  target_link_libraries(yoke_train_gpu_cases PRIVATE yoke::cuda yoke_runtime yoke_stand_in_code yoke_doctest_main yoke_warnings)

  add_executable(yoke-gpu-train real_gpu_host.cpp)
  target_link_libraries(yoke-gpu-train PRIVATE yoke_train_gpu_cases yoke_gpu_main yoke_warnings)
  yoke_add_gpu_test(train yoke-gpu-train)

  yoke_add_double_program(yoke-double-train-test stand_in_gpu_host.cpp)
  target_link_libraries(yoke-double-train-test PRIVATE yoke_train_gpu_cases yoke_doctest_main yoke_runtime)
  yoke_add_double_test(train yoke-double-train-test)
  set_property(TEST cuda-double.train APPEND PROPERTY LABELS slow)
endif()

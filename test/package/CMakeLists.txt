# Each test builds the small project in consumer/ the way a user would, and runs it.

set(prefix "${CMAKE_CURRENT_BINARY_DIR}/moved-prefix")
set(consumer_options "-DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER}" "-Dyoke_ROOT=${prefix}")
foreach(dependency TBB nlohmann_json)
  if(${dependency}_DIR)
    list(APPEND consumer_options "-D${dependency}_DIR=${${dependency}_DIR}")
  endif()
endforeach()

function(yoke_add_consumer_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "" "REFUSAL" "OPTIONS;LABELS")
  add_test(NAME package.${name}
           COMMAND "${CMAKE_CTEST_COMMAND}"
                   --build-and-test "${CMAKE_CURRENT_SOURCE_DIR}/consumer" "${CMAKE_CURRENT_BINARY_DIR}/${name}"
                   --build-generator "${CMAKE_GENERATOR}" --build-makeprogram "${CMAKE_MAKE_PROGRAM}" --build-noclean
                   --build-options ${consumer_options} ${test_OPTIONS}
                   --test-command consumer)
  set_tests_properties(package.${name} PROPERTIES LABELS "package;${test_LABELS}" FIXTURES_REQUIRED yoke_prefix)
  if(test_REFUSAL)
    string(REPLACE " " "[ \n]+" wrapped "${test_REFUSAL}") # CMake wraps its messages.
    set_tests_properties(package.${name} PROPERTIES PASS_REGULAR_EXPRESSION "${wrapped}")
  endif()
endfunction()

add_test(NAME package.install COMMAND "${CMAKE_COMMAND}" "-DBUILD=${PROJECT_BINARY_DIR}" "-DPREFIX=${prefix}"
                                      "-DSOURCE=${PROJECT_SOURCE_DIR}" -P "${CMAKE_CURRENT_SOURCE_DIR}/install_and_move.cmake")
set_tests_properties(package.install PROPERTIES LABELS package FIXTURES_SETUP yoke_prefix)

foreach(type "" Debug)
  add_test(NAME package.fetching_keeps_settings${type}
           COMMAND "${CMAKE_COMMAND}" --fresh -S "${CMAKE_CURRENT_SOURCE_DIR}/fetching" -B fetching${type} -G "${CMAKE_GENERATOR}"
                   "-DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER}" -DCMAKE_BUILD_TYPE=${type})
  set_tests_properties(package.fetching_keeps_settings${type} PROPERTIES LABELS package)
endforeach()

set(no_toolkit -DCMAKE_DISABLE_FIND_PACKAGE_CUDAToolkit=ON)
set(from_source "-DYOKE_SOURCE=${PROJECT_SOURCE_DIR}")
set(with_runtime -DRUNTIME=${YOKE_INSTALL_RUNTIME})

yoke_add_consumer_test(find OPTIONS ${no_toolkit} -DCOMPONENT=json LABELS slow) # Header-only.
if(YOKE_INSTALL_RUNTIME)
  yoke_add_consumer_test(find_runtime OPTIONS ${no_toolkit} -DRUNTIME=ON)
  yoke_add_consumer_test(find_runtime_shared OPTIONS ${no_toolkit} -DRUNTIME=ON -DBUILD_SHARED_LIBS=ON)
endif()
if(TBB_DIR) # A fetched oneTBB would have to be built.
  add_test(NAME package.install_unbuilt
           COMMAND "${CMAKE_COMMAND}" "-DBUILD=${CMAKE_CURRENT_BINARY_DIR}/unbuilt" "-DPREFIX=${prefix}-unbuilt"
                   "-DSOURCE=${PROJECT_SOURCE_DIR}" "-DOPTIONS=-G;${CMAKE_GENERATOR};${consumer_options}"
                   -P "${CMAKE_CURRENT_SOURCE_DIR}/install_unbuilt.cmake")
  set_tests_properties(package.install_unbuilt PROPERTIES LABELS package FIXTURES_SETUP yoke_prefix)
  yoke_add_consumer_test(no_runtime OPTIONS "-Dyoke_ROOT=${prefix}-unbuilt" -DRUNTIME=ON REFUSAL "\"runtime\" was left out")
endif()
yoke_add_consumer_test(fetch OPTIONS ${no_toolkit} ${from_source} -DRUNTIME=ON LABELS slow)
yoke_add_consumer_test(no_toolkit OPTIONS ${no_toolkit} -DCOMPONENT=cuda REFUSAL "\"cuda\" needs the CUDA Toolkit")
yoke_add_consumer_test(unknown_component OPTIONS -DCOMPONENT=opencl REFUSAL "\"opencl\" does not exist")

yoke_add_consumer_test(no_mpi OPTIONS -DCMAKE_DISABLE_FIND_PACKAGE_MPI=ON -DCOMPONENT=mpi REFUSAL "\"mpi\" needs an MPI")

if(YOKE_MPI)
  yoke_add_consumer_test(find_mpi OPTIONS ${no_toolkit} ${with_runtime} -DCOMPONENT=mpi LABELS mpi)
endif()

if(YOKE_HAS_CUDA)
  set(with_cuda ${with_runtime} -DCOMPONENT=cuda "-DCUDAToolkit_ROOT=${CUDAToolkit_BIN_DIR}/..")
  set(with_nvcc ${with_cuda} "-DCMAKE_CUDA_COMPILER=${CMAKE_CUDA_COMPILER}" -DCMAKE_CUDA_ARCHITECTURES=75 -DNVCC=ON)
  if(CMAKE_CUDA_HOST_COMPILER)
    list(APPEND with_nvcc "-DCMAKE_CUDA_HOST_COMPILER=${CMAKE_CUDA_HOST_COMPILER}")
  endif()
  yoke_add_consumer_test(find_nvcc OPTIONS ${with_nvcc} LABELS slow)
  yoke_add_consumer_test(fetch_nvcc OPTIONS ${with_nvcc} ${from_source} LABELS slow)
  yoke_add_consumer_test(find_cuda_host_compiler OPTIONS ${with_cuda} LABELS slow)
endif()

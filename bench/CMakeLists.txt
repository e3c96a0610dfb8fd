yoke_require_cli11()
yoke_require_benchmark()
yoke_require_zlib()

add_library(yoke_bench_output STATIC output.cpp)
target_include_directories(yoke_bench_output PUBLIC .)
target_link_libraries(yoke_bench_output PUBLIC yoke::json PRIVATE yoke_warnings)

# These two are all that reads users' files and options, and test/fuzz instruments them. The demo needs only the first.
add_library(yoke_bench_input STATIC input/idx.cpp input/input_file.cpp input/machine_options.cpp)
target_link_libraries(yoke_bench_input PUBLIC yoke_bench_output PRIVATE ZLIB::ZLIB yoke_warnings)
add_library(yoke_bench_readers STATIC dag/task_graph.cpp input/matrix_market.cpp simulate/scenario_file.cpp)
target_link_libraries(yoke_bench_readers PUBLIC yoke_bench_input PRIVATE yoke_warnings)
if(NOT YOKE_FUZZ) # With the sanitizers, even this much doubles the time to build.
  set_property(TARGET yoke_bench_input yoke_bench_readers APPEND PROPERTY COMPILE_OPTIONS $<$<CONFIG:Release>:-O1>)
endif()

add_library(yoke_bench_timing STATIC timing.cpp)
target_link_libraries(yoke_bench_timing PRIVATE yoke benchmark::benchmark yoke_warnings)

# The other parts that have unit tests.
add_library(yoke_bench_support STATIC dag/heft.cpp dag/paced_graph.cpp dag/true_costs.cpp devices/survey.cpp
                                      overhead/child_process.cpp overhead/empty_graph.cpp paced/paced_loop.cpp)
target_link_libraries(yoke_bench_support PUBLIC yoke_bench_readers yoke_bench_timing PRIVATE yoke_warnings)

# Runs a workload on the chosen devices, for yoke-bench and for the demo.
add_library(yoke_bench_running STATIC machine.cpp workload_commands.cpp)
target_link_libraries(yoke_bench_running PUBLIC yoke_bench_input yoke_bench_timing yoke_runtime PRIVATE yoke_warnings)
add_subdirectory(demo)

add_executable(yoke-bench main.cpp cpu_command.cpp workloads/kinds.cpp algorithms_command.cpp paced/paced_command.cpp
                          paced/schedulers.cpp)
target_link_libraries(yoke-bench PRIVATE yoke_bench_running yoke_bench_support yoke_runtime CLI11::CLI11 yoke_warnings)
# Results must equal the serial ones exactly, so no compiler may fuse a multiplication with an addition.
target_compile_options(yoke-bench PRIVATE -ffp-contract=off $<$<COMPILE_LANG_AND_ID:CUDA,NVIDIA>:--fmad=false>)

# The option parser is slow to optimise, and its speed does not matter.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O1>)
# Nor does that of the files that only read, arrange and print.
set_source_files_properties(dag/dag_command.cpp devices/survey.cpp overhead/overhead_command.cpp
                            streams/schedulers.cpp streams/taskflow.cpp
                            PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O1>)
set_source_files_properties(devices/devices_command.cpp simulated_workloads/workloads_command.cpp
                            streams/streams_command.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O0>)

target_sources(yoke-bench PRIVATE simulate/simulate.cpp dag/dag_command.cpp devices/devices_command.cpp
                                  simulated_workloads/workloads_command.cpp)
target_sources(yoke-bench PRIVATE overhead/overhead_command.cpp overhead/scale_command.cpp overhead/tbb.cpp
                                  overhead/yoke.cpp)
target_sources(yoke-bench PRIVATE streams/streams_command.cpp streams/schedulers.cpp)
target_sources(yoke-bench PRIVATE replay/replay_command.cpp replay/cg_yoke.cpp)
add_subdirectory(report)
add_subdirectory(train)

if(YOKE_HAS_CUDA)
  set_source_files_properties(workloads/kinds.cpp PROPERTIES LANGUAGE CUDA)
  target_link_libraries(yoke-bench PRIVATE yoke::cuda)
  add_subdirectory(gpu)
  target_link_libraries(yoke-bench PRIVATE yoke_bench_gpu)
  set_property(SOURCE main.cpp APPEND PROPERTY COMPILE_DEFINITIONS YOKE_BENCH_GPU)
endif()

# Each peer is a library of its own, so that its flags reach no other file.
function(yoke_add_peer name library)
  if(NOT TARGET ${library})
    message(STATUS "yoke: ${name} is not installed, so yoke-bench leaves it out")
    return()
  endif()
  string(TOLOWER ${name} lower)
  string(TOUPPER ${name} upper)
  add_library(yoke_bench_${lower} STATIC paced/${lower}.cpp ${ARGN})
  target_link_libraries(yoke_bench_${lower} PRIVATE yoke_bench_support ${library} yoke_warnings)
  target_link_libraries(yoke-bench PRIVATE yoke_bench_${lower})
  set_property(SOURCE paced/paced_command.cpp overhead/overhead_command.cpp replay/replay_command.cpp
               streams/streams_command.cpp APPEND PROPERTY COMPILE_DEFINITIONS YOKE_BENCH_${upper})
endfunction()

if(YOKE_BENCH_PEERS)
  find_package(OpenMP QUIET COMPONENTS CXX)
  find_package(Taskflow QUIET)
  find_package(PkgConfig QUIET)
  if(PKG_CONFIG_FOUND)
    pkg_search_module(StarPU QUIET IMPORTED_TARGET starpu-1.4 starpu-1.3)
  endif()
  yoke_add_peer(OpenMP OpenMP::OpenMP_CXX replay/cg_openmp.cpp)
  yoke_add_peer(Taskflow Taskflow::Taskflow overhead/taskflow.cpp streams/taskflow.cpp)
  yoke_add_peer(StarPU PkgConfig::StarPU streams/starpu.cpp)
endif()

# The targets that users link. Each optional dependency has a target of its own.

find_package(Threads REQUIRED)
yoke_require_tbb()

add_library(yoke INTERFACE)
add_library(yoke::yoke ALIAS yoke)
target_include_directories(yoke INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                          $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(yoke INTERFACE cxx_std_20)
# A flag, because CMake 3.25.1 rejects the feature cuda_std_20.
target_compile_options(yoke INTERFACE $<$<COMPILE_LANGUAGE:CUDA>:-std=c++20>)
target_link_libraries(yoke INTERFACE TBB::tbb Threads::Threads)

# The next three always exist, so that a package installed on one machine offers them on another. What they link is
# looked up only when something links them.

add_library(yoke_cuda INTERFACE)
set_target_properties(yoke_cuda PROPERTIES EXPORT_NAME cuda)
target_compile_definitions(yoke_cuda INTERFACE YOKE_WITH_CUDA)
# nvcc only warns when device code calls a host function, and emits an empty kernel.
target_compile_options(yoke_cuda INTERFACE
  "$<$<COMPILE_LANG_AND_ID:CUDA,NVIDIA>:--extended-lambda;--diag-error=20011,20013,20014,20015>")
# Follow the user's CUDA_RUNTIME_LIBRARY, or the program would hold two runtimes. CMake's default is the static one.
set(yoke_cudart "$<UPPER_CASE:$<TARGET_PROPERTY:CUDA_RUNTIME_LIBRARY>>")
target_link_libraries(yoke_cuda INTERFACE yoke CUDA::toolkit
                      "$<$<STREQUAL:${yoke_cudart},SHARED>:CUDA::cudart>"
                      "$<$<OR:$<STREQUAL:${yoke_cudart},STATIC>,$<STREQUAL:${yoke_cudart},>>:CUDA::cudart_static>")
if(YOKE_HAS_TOOLKIT)
  add_library(yoke::cuda ALIAS yoke_cuda)
endif()

add_library(yoke_mpi INTERFACE)
set_target_properties(yoke_mpi PROPERTIES EXPORT_NAME mpi)
target_link_libraries(yoke_mpi INTERFACE yoke MPI::MPI_CXX)
if(YOKE_MPI)
  if(PROJECT_IS_TOP_LEVEL)
    set(MPI_CXX_SKIP_MPICXX ON) # MPI-3 dropped the C++ bindings.
  endif()
  find_package(MPI 3 REQUIRED COMPONENTS CXX GLOBAL)
  add_library(yoke::mpi ALIAS yoke_mpi)
endif()

add_library(yoke_json INTERFACE)
add_library(yoke::json ALIAS yoke_json)
set_target_properties(yoke_json PROPERTIES EXPORT_NAME json)
target_link_libraries(yoke_json INTERFACE yoke nlohmann_json::nlohmann_json)
find_package(nlohmann_json 3.10 QUIET GLOBAL)

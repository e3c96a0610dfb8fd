# The target yoke_header_check compiles each public header alone. It links the results, which finds a missing `inline`.

set(public_headers *.hpp *.cuh algorithm/*.hpp train/trainer.hpp train/batch_controller.hpp)
list(TRANSFORM public_headers PREPEND "${PROJECT_SOURCE_DIR}/include/yoke/")
file(GLOB headers CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}/include" ${public_headers})
if(NOT TARGET yoke::mpi)
  list(REMOVE_ITEM headers yoke/mpi.hpp)
endif()

set(host_sources)
set(cuda_sources)
foreach(header IN LISTS headers)
  string(REGEX REPLACE "\\.hpp$" ".cpp" source "${PROJECT_BINARY_DIR}/header_check/${header}")
  string(REGEX REPLACE "\\.cuh$" ".cu" source "${source}")
  file(CONFIGURE OUTPUT "${source}" CONTENT "#include <${header}>\n")
  # These reach the runtime only through headers that are checked with it, and without it they get fewer includes for free.
  if(header MATCHES "^yoke/(algorithm|train)/")
    set_source_files_properties("${source}" PROPERTIES COMPILE_DEFINITIONS YOKE_SEPARATE_RUNTIME)
  endif()
  if(header MATCHES "cuda|\\.cuh$")
    list(APPEND cuda_sources "${source}")
  else()
    list(APPEND host_sources "${source}")
  endif()
endforeach()

add_library(yoke_header_check MODULE EXCLUDE_FROM_ALL ${host_sources})
target_link_libraries(yoke_header_check PRIVATE yoke::json $<TARGET_NAME_IF_EXISTS:yoke::mpi> yoke_warnings)
target_compile_options(yoke_header_check PRIVATE -O0)

# Apart, so that the other headers are shown to need no toolkit.
if(YOKE_HAS_CUDA)
  add_library(yoke_cuda_header_check MODULE EXCLUDE_FROM_ALL ${cuda_sources})
  target_link_libraries(yoke_cuda_header_check PRIVATE yoke::cuda yoke_warnings)
  add_dependencies(yoke_header_check yoke_cuda_header_check)
endif()

# The code in the README and the docs is compiled, and the whole programs among it are run.

find_package(Python3 3.9 QUIET COMPONENTS Interpreter)
if(NOT Python3_FOUND OR YOKE_QUICK)
  return()
endif()

set(CMAKE_UNITY_BUILD OFF) # So that the lint leaves the generated files alone.
set(CMAKE_CXX_FLAGS_RELEASE -O1)
set(CMAKE_CUDA_FLAGS_RELEASE -O0)

function(yoke_extract_blocks output language)
  set(script "${CMAKE_CURRENT_SOURCE_DIR}/extract.py")
  add_custom_command(OUTPUT ${output} DEPENDS "${script}" ${ARGN} VERBATIM
                     COMMAND Python3::Interpreter -B "${script}" ${language} ${output} ${ARGN})
endfunction()

set(CMAKE_INCLUDE_CURRENT_DIR ON)
set(mpi_page "${PROJECT_SOURCE_DIR}/docs/mpi.md")
file(GLOB pages CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/*.md" "${PROJECT_SOURCE_DIR}/docs/*.md")
list(REMOVE_ITEM pages "${mpi_page}")
list(FILTER pages EXCLUDE REGEX "/(stand-in|timed-mode)[.]md$") # Their code is that of tests.

yoke_extract_blocks(manual.cpp cpp ${pages})
add_executable(yoke-manual manual.cpp)
target_link_libraries(yoke-manual PRIVATE yoke_runtime yoke::json)
target_compile_options(yoke-manual PRIVATE -ffunction-sections)
target_link_options(yoke-manual PRIVATE LINKER:--gc-sections)
add_test(NAME manual.programs COMMAND yoke-manual)
add_test(NAME manual.links COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/test_links.py")
set_tests_properties(manual.programs manual.links PROPERTIES LABELS slow TIMEOUT 300)

if(YOKE_HAS_CUDA AND TARGET CUDA::cublas)
  yoke_extract_blocks(manual.cu cuda ${pages})
  add_library(yoke_cuda_manual OBJECT manual.cu)
  target_link_libraries(yoke_cuda_manual PRIVATE yoke::cuda yoke_runtime)
endif()

if(YOKE_MPI)
  yoke_extract_blocks(mpi_manual.cpp cpp "${mpi_page}")
  add_library(yoke_mpi_manual OBJECT mpi_manual.cpp)
  target_link_libraries(yoke_mpi_manual PRIVATE yoke::mpi yoke_runtime)
endif()

# The extension of the Python package. pip runs this through pyproject.toml; the C++ library needs none of it.
cmake_minimum_required(VERSION 3.25)
project(yoke_python LANGUAGES CXX)

# The extension only schedules, and the work is in Python's own kernels. So it is built for a short installation.
set(YOKE_PYTHON_OPTIMISATION -O2 CACHE STRING "How far to optimise the extension")
set(CMAKE_CXX_FLAGS_RELEASE "${YOKE_PYTHON_OPTIMISATION} -DNDEBUG")

find_package(Python 3.9 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)
add_subdirectory(.. yoke EXCLUDE_FROM_ALL)
include(../cmake/warnings.cmake)

nanobind_add_module(_core NOMINSIZE NB_SUPPRESS_WARNINGS
                    src/batches.cpp src/executor.cpp src/gpus.cpp src/graph.cpp src/module.cpp)
target_link_libraries(_core PRIVATE yoke::runtime yoke_warnings)
if(TARGET yoke::cuda)
  target_link_libraries(_core PRIVATE yoke::cuda)
  message(STATUS "yoke: the Python package can use GPUs")
else()
  message(STATUS "yoke: without the CUDA Toolkit, graphs from Python will not use GPUs. yoke.torch still does.")
endif()

# With its own oneTBB, the wheel works on a host that has none, such as a Spark worker's.
set_target_properties(_core PROPERTIES INSTALL_RPATH "$ORIGIN")
install(TARGETS _core LIBRARY DESTINATION yoke COMPONENT python)
install(FILES "$<TARGET_FILE:TBB::tbb>" DESTINATION yoke RENAME "$<TARGET_SONAME_FILE_NAME:TBB::tbb>" COMPONENT python)

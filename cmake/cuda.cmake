# Sets YOKE_HAS_TOOLKIT when yoke::cuda can be offered, and YOKE_HAS_CUDA when yoke's own .cu files are built too.

set(YOKE_HAS_TOOLKIT OFF)
set(YOKE_HAS_CUDA OFF)
string(TOUPPER "${YOKE_CUDA}" yoke_cuda_choice)

if(yoke_cuda_choice)
  find_package(CUDAToolkit 12.2 QUIET GLOBAL)
  if(CUDAToolkit_FOUND AND TARGET CUDA::cudart_static)
    set(YOKE_HAS_TOOLKIT ON)
  elseif(NOT yoke_cuda_choice STREQUAL "AUTO")
    message(FATAL_ERROR "YOKE_CUDA is ${YOKE_CUDA}, but no CUDA Toolkit of version 12.2 or later was found. "
                        "Put nvcc on PATH, or set CUDAToolkit_ROOT.")
  elseif(CUDAToolkit_VERSION AND CUDAToolkit_VERSION VERSION_LESS 12.2)
    message(WARNING "yoke needs CUDA 12.2 or later, and found ${CUDAToolkit_VERSION}, so it will not use GPUs. "
                    "Set CUDAToolkit_ROOT to a later toolkit, or YOKE_CUDA to OFF.")
  endif()
endif()

if(YOKE_HAS_TOOLKIT AND YOKE_BUILDS_PROGRAMS)
  # One program must run on every card of a mixed host. Code for x.0 also runs on x.y, and the PTX on later cards.
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
    set(yoke_architectures 75-real 80-real 90-real)
    if(CUDAToolkit_VERSION VERSION_LESS 13)
      list(PREPEND yoke_architectures 60-real 70-real)
    endif()
    if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.8)
      list(APPEND yoke_architectures 100-real 120-real)
    endif()
    set(CMAKE_CUDA_ARCHITECTURES ${yoke_architectures} 90-virtual CACHE STRING "GPU architectures to build for")
  endif()

  # The compiler must belong to the toolkit whose runtime is linked.
  if(NOT CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX} AND CUDAToolkit_NVCC_EXECUTABLE)
    set(CMAKE_CUDA_COMPILER "${CUDAToolkit_NVCC_EXECUTABLE}")
  endif()
  enable_language(CUDA)
  set(YOKE_HAS_CUDA ON)
  message(STATUS "yoke: CUDA ${CUDAToolkit_VERSION}, for architectures ${CMAKE_CUDA_ARCHITECTURES}")
elseif(YOKE_BUILDS_PROGRAMS)
  message(STATUS "yoke: building without CUDA")
endif()

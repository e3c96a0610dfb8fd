# A user's project on a host without oneTBB. Configuring it is the test.
cmake_minimum_required(VERSION 3.25)
project(fetching LANGUAGES CXX)

set(CMAKE_DISABLE_FIND_PACKAGE_TBB ON)
set(FETCHCONTENT_SOURCE_DIR_TBB "${PROJECT_SOURCE_DIR}/../intrusive_tbb" CACHE PATH "")
set(YOKE_CUDA OFF CACHE STRING "")

set(settings CMAKE_BUILD_TYPE CMAKE_CXX_FLAGS BUILD_SHARED_LIBS CPACK_SOURCE_TGZ)
foreach(name IN LISTS settings)
  set(${name}_before "${${name}}")
endforeach()

add_subdirectory(../../.. yoke)

foreach(name IN LISTS settings)
  if(NOT "${${name}}" STREQUAL "${${name}_before}")
    message(SEND_ERROR "${name} was \"${${name}_before}\", and is \"${${name}}\"")
  endif()
endforeach()
if(NOT TARGET tbb)
  message(SEND_ERROR "Nothing was fetched")
endif()
if(EXISTS "${PROJECT_BINARY_DIR}/CPackConfig.cmake")
  message(SEND_ERROR "The project has another's packaging")
endif()

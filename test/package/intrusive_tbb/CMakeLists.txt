# Stands in for oneTBB's sources, and treats the cache as they and other fetched libraries do.
cmake_minimum_required(VERSION 3.5...3.25)
project(TBB LANGUAGES CXX)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Theirs" FORCE)
endif()
set(CMAKE_CXX_FLAGS "-DTHEIRS" CACHE STRING "Theirs" FORCE)
option(BUILD_SHARED_LIBS "Theirs" ON)
include(CPack)

add_library(tbb INTERFACE)
add_library(TBB::tbb ALIAS tbb)
install(TARGETS tbb EXPORT TBBTargets)
install(EXPORT TBBTargets NAMESPACE TBB:: DESTINATION lib/cmake/TBB)

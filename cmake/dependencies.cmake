# Each dependency is taken from the system when it is there, and fetched at a pinned version when it is not.
# These are macros because imported targets and package variables must reach the caller's scope.

include(FetchContent)

# yoke_find_or_fetch(<package> <target> MINIMUM <version> GITHUB <owner/name> TAG <tag> [OPTIONS <name=value>...])
macro(yoke_find_or_fetch package target)
  cmake_parse_arguments(yoke_wanted "" "MINIMUM;GITHUB;TAG" "OPTIONS" ${ARGN})
  if(NOT TARGET ${target})
    find_package(${package} ${yoke_wanted_MINIMUM} QUIET GLOBAL)
  endif()
  if(NOT TARGET ${target})
    yoke_fetch(${package} ${yoke_wanted_GITHUB} ${yoke_wanted_TAG} ${yoke_wanted_OPTIONS})
  endif()
endmacro()

# Puts back the settings that the package forces into the cache, such as a build type: they would rule the user's build.
function(yoke_make_available package)
  get_directory_property(before CACHE_VARIABLES)
  list(FILTER before INCLUDE REGEX "^(CMAKE|BUILD|CPACK)_")
  foreach(name IN LISTS before)
    set(value_of_${name} "$CACHE{${name}}")
  endforeach()
  set(CPACK_OUTPUT_CONFIG_FILE "${CMAKE_CURRENT_BINARY_DIR}/${package}-cpack.cmake")
  set(CPACK_SOURCE_OUTPUT_CONFIG_FILE "${CMAKE_CURRENT_BINARY_DIR}/${package}-source-cpack.cmake")

  FetchContent_MakeAvailable(${package})

  foreach(name IN LISTS before)
    set_property(CACHE ${name} PROPERTY VALUE "${value_of_${name}}")
  endforeach()
  get_directory_property(added CACHE_VARIABLES)
  list(REMOVE_ITEM added ${before})
  list(FILTER added INCLUDE REGEX "^(CMAKE_BUILD_TYPE$|BUILD_|CPACK_)") # Not the compilers that it has found.
  foreach(name IN LISTS added)
    unset(${name} CACHE)
  endforeach()
endfunction()

function(yoke_fetch package repository tag)
  message(STATUS "yoke: ${package} is not installed, so ${repository} ${tag} is fetched")
  foreach(setting IN LISTS ARGN)
    string(REPLACE "=" ";" name_and_value "${setting}")
    set(${name_and_value})
  endforeach()
  set(CMAKE_POLICY_DEFAULT_CMP0077 NEW) # Their option() calls must respect the settings above.
  set(CMAKE_POLICY_VERSION_MINIMUM 3.5) # CMake 4 refuses projects that ask for less.
  FetchContent_Declare(${package} GIT_REPOSITORY https://github.com/${repository}.git GIT_TAG ${tag} GIT_SHALLOW ON SYSTEM)
  yoke_make_available(${package})
endfunction()

macro(yoke_require_tbb)
  yoke_find_or_fetch(TBB TBB::tbb MINIMUM 2021.5 GITHUB uxlfoundation/oneTBB TAG v2022.0.0
                     OPTIONS TBB_TEST=OFF TBB_STRICT=OFF TBBMALLOC_BUILD=OFF TBB_DISABLE_HWLOC_AUTOMATIC_SEARCH=ON)
endmacro()

macro(yoke_require_json)
  yoke_find_or_fetch(nlohmann_json nlohmann_json::nlohmann_json MINIMUM 3.10 GITHUB nlohmann/json TAG v3.11.3
                     OPTIONS JSON_Install=${YOKE_INSTALL})
endmacro()

macro(yoke_require_doctest)
  yoke_find_or_fetch(doctest doctest::doctest MINIMUM 2.4.8 GITHUB doctest/doctest TAG v2.4.11
                     OPTIONS DOCTEST_NO_INSTALL=ON DOCTEST_WITH_MAIN_IN_STATIC_LIB=OFF)
endmacro()

macro(yoke_require_cli11)
  yoke_find_or_fetch(CLI11 CLI11::CLI11 MINIMUM 2.1 GITHUB CLIUtils/CLI11 TAG v2.4.2)
endmacro()

macro(yoke_require_benchmark)
  yoke_find_or_fetch(benchmark benchmark::benchmark MINIMUM 1.7 GITHUB google/benchmark TAG v1.9.1
                     OPTIONS BENCHMARK_ENABLE_TESTING=OFF BENCHMARK_ENABLE_INSTALL=OFF BENCHMARK_ENABLE_WERROR=OFF)
endmacro()

macro(yoke_require_zlib)
  yoke_find_or_fetch(ZLIB ZLIB::ZLIB MINIMUM 1.2.9 GITHUB madler/zlib TAG v1.3.1
                     OPTIONS ZLIB_BUILD_EXAMPLES=OFF SKIP_INSTALL_ALL=ON)
  if(NOT TARGET ZLIB::ZLIB) # Its own build does not use the name that FindZLIB gives.
    add_library(ZLIB::ZLIB ALIAS zlibstatic)
  endif()
endmacro()

# Only two examples and `yoke-bench train` need it, so they are left out where Eigen is not installed,
# and nothing is fetched.
macro(yoke_find_eigen)
  find_package(Eigen3 QUIET NO_MODULE)
endmacro()

# Choices that belong to the top-level project, so a project that embeds yoke keeps its own.

get_property(yoke_multi_config GLOBAL PROPERTY GENERATOR_IS_MULTI_CONFIG)
if(NOT yoke_multi_config AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Debug, Release, RelWithDebInfo or MinSizeRel" FORCE)
endif()

set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

find_program(YOKE_CCACHE ccache)
foreach(language CXX CUDA)
  if(YOKE_CCACHE AND NOT DEFINED CMAKE_${language}_COMPILER_LAUNCHER)
    set(CMAKE_${language}_COMPILER_LAUNCHER "${YOKE_CCACHE}")
  endif()
endforeach()

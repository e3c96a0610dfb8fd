# yoke::runtime, for programs that should compile quickly: all that does not depend on a user's types, compiled once.

add_library(yoke_runtime STATIC src/runtime.cpp)
add_library(yoke::runtime ALIAS yoke_runtime)
target_compile_definitions(yoke_runtime PUBLIC YOKE_SEPARATE_RUNTIME)
target_link_libraries(yoke_runtime PUBLIC yoke PRIVATE $<BUILD_INTERFACE:$<TARGET_NAME_IF_EXISTS:yoke_warnings>>)
# So that a linker with --gc-sections can drop what a program never calls, such as the simulator.
target_compile_options(yoke_runtime PRIVATE -ffunction-sections -fdata-sections)
# It may go into a shared library, which should not export it.
set_target_properties(yoke_runtime PROPERTIES EXPORT_NAME runtime OUTPUT_NAME yoke POSITION_INDEPENDENT_CODE ON
                                              CXX_VISIBILITY_PRESET hidden)
if(NOT (YOKE_INSTALL AND YOKE_INSTALL_RUNTIME))
  set_target_properties(yoke_runtime PROPERTIES EXCLUDE_FROM_ALL ON)
endif()

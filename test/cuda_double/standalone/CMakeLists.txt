# Linking this runs a program with an ordinary main on the stand-in.
add_library(yoke_cuda_double_standalone OBJECT options.cpp start_up.cpp)
target_link_libraries(yoke_cuda_double_standalone PUBLIC yoke_cuda_double_runtime yoke_cuda_double_timed
                                                  PRIVATE yoke_warnings)

# What scripts/run-without-gpu needs of this build, a word to a line.
set(includes "${PROJECT_SOURCE_DIR}/include" "$<TARGET_PROPERTY:TBB::tbb,INTERFACE_INCLUDE_DIRECTORIES>")
set(libraries "$<TARGET_OBJECTS:yoke_cuda_double_standalone>" "$<TARGET_FILE:yoke_cuda_double_runtime>"
              "$<TARGET_FILE:yoke_cuda_double_timed>" "$<TARGET_FILE:yoke_ptx>" "$<TARGET_FILE:yoke_runtime>"
              "$<TARGET_LINKER_FILE:TBB::tbb>" "-Wl$<COMMA>-rpath$<COMMA>$<TARGET_FILE_DIR:TBB::tbb>")
foreach(list includes libraries)
  file(GENERATE OUTPUT "${PROJECT_BINARY_DIR}/stand-in-${list}" CONTENT "$<JOIN:${${list}},\n>\n")
endforeach()
add_custom_target(yoke_stand_in_libraries)
add_dependencies(yoke_stand_in_libraries yoke_cuda_double_standalone yoke_cuda_double_runtime yoke_cuda_double_timed yoke_ptx
                 yoke_runtime)

# Adds <program>-on-stand-in: the program's own objects, with the stand-in in place of libcudart.
function(yoke_relink_on_stand_in program)
  target_link_libraries(${program} PRIVATE yoke_stand_in_code)
  get_target_property(libraries ${program} LINK_LIBRARIES)
  add_executable(${program}-on-stand-in $<TARGET_OBJECTS:${program}>)
  target_link_libraries(${program}-on-stand-in PRIVATE ${libraries} yoke_cuda_double_standalone)
  set_target_properties(${program}-on-stand-in PROPERTIES CUDA_RUNTIME_LIBRARY None LINKER_LANGUAGE CXX)
endfunction()

# yoke_add_stand_in_test(<name> <options of scripts/run-without-gpu> <program> [<argument>...])
function(yoke_add_stand_in_test name options program)
  yoke_add_double_test(${name} ${program}-on-stand-in ${ARGN})
  set_tests_properties(cuda-double.${name} PROPERTIES ENVIRONMENT "YOKE_STAND_IN=${options}")
endfunction()

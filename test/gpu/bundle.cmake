# The programs that scripts/gpu-bundle packs, and those that stand for them in `run --stand-in`.

set(also_on_stand_in yoke-gpu-test yoke-gpu-conformance yoke-gpu-train yoke-bench example-chunks example-device_pointers)
set(only_on_gpus example-axpy-nvcc example-path-tracer)
if(TARGET example-cublas)
  list(APPEND only_on_gpus example-cublas)
endif()
if(TARGET example-cholesky AND TARGET CUDA::cublas AND TARGET CUDA::cusolver)
  list(APPEND only_on_gpus example-cholesky)
endif()

add_custom_target(yoke_bundle_programs)
set(paths "")
foreach(program IN LISTS also_on_stand_in only_on_gpus)
  add_dependencies(yoke_bundle_programs ${program})
  target_link_options(${program} PRIVATE LINKER:--gc-sections) # The bundle has a limit on its size.
  string(APPEND paths "$<TARGET_FILE:${program}>\n")
endforeach()
file(GENERATE OUTPUT "${PROJECT_BINARY_DIR}/bundle-programs" CONTENT "${paths}")

if(YOKE_BUNDLE_ONLY)
  # The stand-in needs device code uncompressed, which is too large to carry for every architecture.
  set_target_properties(yoke_stand_in_code PROPERTIES INTERFACE_COMPILE_OPTIONS "")
  return()
endif()

set(folder "${PROJECT_BINARY_DIR}/stand-in-programs")
set(commands COMMAND "${CMAKE_COMMAND}" -E make_directory "${folder}")
foreach(program IN LISTS also_on_stand_in)
  if(NOT TARGET ${program}-on-stand-in)
    yoke_relink_on_stand_in(${program})
  endif()
  list(APPEND commands COMMAND "${CMAKE_COMMAND}" -E create_symlink "$<TARGET_FILE:${program}-on-stand-in>" "${folder}/${program}")
endforeach()
add_custom_target(yoke_bundle_on_stand_in ${commands} VERBATIM)

# A relocatable package with one export file for each component, so that a user needs only what they ask for.

include(CMakePackageConfigHelpers)
set(yoke_package_dir "${CMAKE_INSTALL_DATADIR}/cmake/yoke")

install(DIRECTORY include/yoke TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)

set(yoke_targets yoke yoke_cuda yoke_json yoke_mpi)
if(YOKE_INSTALL_RUNTIME)
  list(APPEND yoke_targets yoke_runtime)
endif()
foreach(target IN LISTS yoke_targets)
  # Optional, so that installing without building first still gives the header-only package.
  install(TARGETS ${target} EXPORT ${target}-targets ARCHIVE OPTIONAL)
  install(EXPORT ${target}-targets NAMESPACE yoke:: DESTINATION "${yoke_package_dir}")
endforeach()

configure_package_config_file(cmake/yoke-config.cmake.in yoke-config.cmake INSTALL_DESTINATION "${yoke_package_dir}"
                              PATH_VARS CMAKE_INSTALL_LIBDIR NO_SET_AND_CHECK_MACRO NO_CHECK_REQUIRED_COMPONENTS_MACRO)
if(NOT YOKE_INSTALL_RUNTIME)
  set(yoke_any_architecture ARCH_INDEPENDENT)
endif()
write_basic_package_version_file(yoke-config-version.cmake COMPATIBILITY SameMinorVersion ${yoke_any_architecture})
install(FILES "${PROJECT_BINARY_DIR}/yoke-config.cmake" "${PROJECT_BINARY_DIR}/yoke-config-version.cmake"
        DESTINATION "${yoke_package_dir}")

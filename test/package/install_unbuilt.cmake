# Configures SOURCE in BUILD with OPTIONS, and installs it without building it, as a header-only library allows.

execute_process(COMMAND "${CMAKE_COMMAND}" --fresh -S "${SOURCE}" -B "${BUILD}" ${OPTIONS} -DYOKE_CUDA=OFF
                        -DYOKE_BUILD_TESTS=OFF -DYOKE_BUILD_EXAMPLES=OFF -DYOKE_BUILD_BENCH=OFF
                COMMAND_ERROR_IS_FATAL ANY)
include("${CMAKE_CURRENT_LIST_DIR}/install_and_move.cmake")

load_cache("${BUILD}" READ_WITH_PREFIX default_ YOKE_INSTALL_RUNTIME)
if(NOT default_YOKE_INSTALL_RUNTIME)
  message(FATAL_ERROR "yoke::runtime is not installed by default")
endif()

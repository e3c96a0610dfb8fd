# yoke's own programs compile the runtime once, as docs/install.md describes for users.

file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/runtime.cpp" CONTENT "#include <yoke/runtime.hpp>\n")
add_library(yoke_runtime STATIC "${PROJECT_BINARY_DIR}/runtime.cpp")
target_compile_definitions(yoke_runtime PUBLIC YOKE_SEPARATE_RUNTIME)
target_link_libraries(yoke_runtime PUBLIC yoke::yoke PRIVATE yoke_warnings)

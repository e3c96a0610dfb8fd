# yoke_warnings: for yoke's own programs only. It is never exported.

set(yoke_host_warnings -Wall -Wextra -Wconversion -Wno-sign-conversion -Wnon-virtual-dtor -Woverloaded-virtual
                       -Wno-missing-field-initializers) # Designated initialisers leave fields out on purpose.
# The code that nvcc generates for the host compiler trips these.
set(yoke_cxx_only_warnings -Wpedantic -Wold-style-cast)
set(yoke_nvcc_warnings -Wreorder -Wno-deprecated-gpu-targets) # Old cards are part of a mixed host.

if(YOKE_WERROR)
  list(APPEND yoke_host_warnings -Werror)
  list(APPEND yoke_nvcc_warnings --Werror=all-warnings)
endif()
list(JOIN yoke_host_warnings "," yoke_forwarded_warnings)

add_library(yoke_warnings INTERFACE)
target_compile_options(yoke_warnings INTERFACE
  "$<$<COMPILE_LANG_AND_ID:CXX,GNU,Clang,AppleClang>:${yoke_host_warnings};${yoke_cxx_only_warnings}>"
  "$<$<COMPILE_LANG_AND_ID:CUDA,NVIDIA>:${yoke_nvcc_warnings};-Xcompiler=${yoke_forwarded_warnings}>")

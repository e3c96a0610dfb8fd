// The whole source of yoke::runtime. Compile it, and the rest of the program, with YOKE_SEPARATE_RUNTIME.
#include <yoke/runtime.hpp>

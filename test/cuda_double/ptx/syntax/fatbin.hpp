#pragma once

#include <string_view>

namespace cuda_double::ptx {

/// The PTX for the oldest architecture in what nvcc passes to __cudaRegisterFatBinary. Throws if none is readable.
std::string_view embedded_ptx(const void* wrapper);

}  // namespace cuda_double::ptx

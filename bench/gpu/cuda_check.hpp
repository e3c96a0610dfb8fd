#pragma once

#include <cuda_runtime_api.h>

#include <stdexcept>
#include <string>

namespace yoke::bench {

inline void check(cudaError_t status) {
  if (status != cudaSuccess)
    throw std::runtime_error(std::string("hand-written CUDA failed: ") + cudaGetErrorString(status));
}

}  // namespace yoke::bench

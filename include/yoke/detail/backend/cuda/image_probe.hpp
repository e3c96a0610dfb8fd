#pragma once

#include <yoke/config.hpp>
#include <yoke/detail/backend/cuda/status.hpp>

#include <atomic>
#include <string>

// Whether the program has code for a GPU.
namespace yoke::detail {

/// Loads a kernel on the current GPU, and returns the cudaError_t.
using kernel_loader = int (*)();

/// Loads an empty kernel that nvcc built with the program. It speaks for the kernels that chunks launch, which yoke
/// cannot see. Null when nvcc compiled no file that includes yoke.
YOKE_DETAIL_SHARED inline std::atomic<kernel_loader> load_any_kernel{nullptr};

inline std::string why_not_loaded(cudaError_t status, int architecture) {
  if (!is_missing_image(status)) return "its kernel cannot be loaded: " + describe(status);
  const std::string number = std::to_string(architecture);
  const std::string cause = status == cudaErrorUnsupportedPtxVersion ? "the driver is too old for the program's PTX"
                                                                     : "the program has no code for this GPU";
  return cause + "; add " + number + " to CMAKE_CUDA_ARCHITECTURES, or give nvcc -gencode arch=compute_" + number +
         ",code=sm_" + number;
}

}  // namespace yoke::detail

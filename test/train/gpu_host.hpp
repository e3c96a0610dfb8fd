#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>

// Where the cases of gpu.cu get their GPUs. A program links one of the two definitions.
namespace training {

enum class peers : std::uint8_t { linked, unlinked };

struct gpu_host {
  /// Must outlive every executor and buffer that uses the GPUs.
  std::shared_ptr<void> environment;
  /// Empty on real GPUs.
  std::function<std::size_t()> count_kernels;
};

gpu_host open_gpu_host(peers wish);

}  // namespace training

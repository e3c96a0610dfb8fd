#pragma once

#include <yoke/detail/backend/cuda/gpu_thread.hpp>
#include <yoke/detail/backend/cuda/status.hpp>
#include <yoke/error.hpp>

#include <cstddef>
#include <string>
#include <string_view>

// What can be learnt about the GPUs without creating a context. Call all but find_gpu() on a gpu_thread.
namespace yoke::detail {

struct gpu_info {
  int ordinal = 0;
  std::string name;
  std::string uuid;
  int architecture = 0;  ///< 90 for compute capability 9.0.
  unsigned sm_count = 0;
  double clock_ghz = 0;
  bool has_watchdog = false;
  bool has_pools = false;
  bool can_pin = false;
  std::size_t memory_bytes = 0;
};

/// As nvidia-smi prints it.
inline std::string uuid_text(const cudaUUID_t& uuid) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string text = "GPU";
  for (std::size_t i = 0; i < sizeof uuid.bytes; ++i) {
    if (i == 0 || i == 4 || i == 6 || i == 8 || i == 10) text += '-';
    const auto byte = static_cast<unsigned char>(uuid.bytes[i]);
    text += digits[byte / 16U];
    text += digits[byte % 16U];
  }
  return text;
}

inline std::string why_no_gpus(cudaError_t status) {
  if (status == cudaSuccess || status == cudaErrorNoDevice) return "the NVIDIA driver shows no GPU";
  int driver = 0;
  if (status != cudaErrorInsufficientDriver || cleared(cudaDriverGetVersion(&driver)) != cudaSuccess) {
    return "CUDA cannot start: " + describe(status);
  }
  if (driver == 0) return "no NVIDIA driver is installed";
  const auto text = [](int version) {
    return std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10);
  };
  return "the NVIDIA driver supports CUDA " + text(driver) + " but this program was built with " +
         text(CUDART_VERSION) + "; update the driver, or build with an older toolkit";
}

/// Throws yoke::error, with the reason, when there are none.
inline int count_gpus() {
  int count = 0;
  const cudaError_t status = cleared(cudaGetDeviceCount(&count));
  if (status != cudaSuccess || count == 0) throw error("no GPU is in use: " + why_no_gpus(status));
  return count;
}

/// Throws yoke::error when the GPU is unusable.
inline gpu_info inspect_gpu(int ordinal) {
  std::string name = "gpu " + std::to_string(ordinal);
  const auto require = [&](cudaError_t status) {
    if (cleared(status) != cudaSuccess) throw error(name + " cannot be queried: " + describe(status));
  };
  // CUDA 13 dropped these from cudaDeviceProp.
  const auto attribute = [&](cudaDeviceAttr which) {
    int value = 0;
    require(cudaDeviceGetAttribute(&value, which, ordinal));
    return value;
  };

  cudaDeviceProp properties{};
  require(cudaGetDeviceProperties(&properties, ordinal));
  name += std::string(" (") + properties.name + ")";
  if (attribute(cudaDevAttrComputeMode) == cudaComputeModeProhibited) {
    throw error(name + " is set to refuse compute work; allow it with nvidia-smi --compute-mode=DEFAULT");
  }
  return {.ordinal = ordinal,
          .name = name,
          .uuid = uuid_text(properties.uuid),
          .architecture = 10 * properties.major + properties.minor,
          .sm_count = static_cast<unsigned>(properties.multiProcessorCount),
          .clock_ghz = attribute(cudaDevAttrClockRate) / 1e6,
          .has_watchdog = attribute(cudaDevAttrKernelExecTimeout) != 0,
          .has_pools = attribute(cudaDevAttrMemoryPoolsSupported) != 0,
          .can_pin = attribute(cudaDevAttrHostRegisterSupported) != 0,
          .memory_bytes = properties.totalGlobalMem};
}

/// Throws yoke::error, with the reason, when there is none or it is unusable.
inline gpu_info find_gpu(int ordinal) {
  gpu_info gpu;
  gpu_thread().call([ordinal, &gpu] {
    const int count = count_gpus();
    if (ordinal < 0 || ordinal >= count) {
      throw error("there is no gpu " + std::to_string(ordinal) + "; the last is gpu " + std::to_string(count - 1));
    }
    gpu = inspect_gpu(ordinal);
  });
  return gpu;
}

}  // namespace yoke::detail

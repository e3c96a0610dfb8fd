#pragma once

#include <yoke/detail/backend/cuda/backend.hpp>
#include <yoke/detail/backend/cuda/discovery.hpp>
#include <yoke/detail/backend/cuda/gpu_thread.hpp>
#include <yoke/detail/device/device_descriptor.hpp>

// Including this file anywhere in a program makes its GPUs known to every executor. It needs no CUDA compiler.
namespace yoke::detail {

inline void add_to_discovery(gpu_discovery& discovered, int ordinal) {
  try {
    discovered.usable.push_back(descriptor_for({inspect_gpu(ordinal), {}, nullptr}));
  } catch (const error& unusable) {
    discovered.notes.emplace_back(unusable.what());
  }
}

inline gpu_discovery discover_cuda_gpus() {
  gpu_discovery discovered;
  try {
    gpu_thread().call([&] {
      const int count = count_gpus();
      for (int ordinal = 0; ordinal < count; ++ordinal) add_to_discovery(discovered, ordinal);
    });
  } catch (const error& none) {
    discovered.notes.emplace_back(none.what());
  }
  return discovered;
}

inline const bool cuda_discovery_registered = (gpu_discovery_hook = &discover_cuda_gpus) != nullptr;

}  // namespace yoke::detail

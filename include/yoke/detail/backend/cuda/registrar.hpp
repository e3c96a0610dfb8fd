#pragma once

#include <yoke/detail/backend/cuda/backend.hpp>
#include <yoke/detail/backend/cuda/discovery.hpp>
#include <yoke/detail/backend/cuda/gpu_thread.hpp>
#include <yoke/detail/device/device_descriptor.hpp>

// Including this file anywhere in a program makes its GPUs known to every executor. It needs no CUDA compiler.
namespace yoke::detail {

inline void add_to_census(gpu_census& census, int ordinal) {
  try {
    census.usable.push_back(recipe_for({inspect_gpu(ordinal), {}, nullptr}));
  } catch (const error& unusable) {
    census.notes.emplace_back(unusable.what());
  }
}

inline gpu_census take_cuda_census() {
  gpu_census census;
  try {
    gpu_thread().call([&] {
      const int count = count_gpus();
      for (int ordinal = 0; ordinal < count; ++ordinal) add_to_census(census, ordinal);
    });
  } catch (const error& none) {
    census.notes.emplace_back(none.what());
  }
  return census;
}

inline const bool cuda_census_registered = (take_gpu_census = &take_cuda_census) != nullptr;

}  // namespace yoke::detail

#pragma once

#include <yoke/chunk.hpp>
#include <yoke/detail/backend/cuda/gpu_copy.hpp>
#include <yoke/detail/backend/cuda/lane.hpp>
#include <yoke/error.hpp>

#include <cstddef>
#include <string>

// Copies between a chunk's rows and device memory that belongs to the user.
namespace yoke::detail {

inline void require_same_size(const std::string& task, std::size_t on_gpu, std::size_t in_buffer) {
  if (on_gpu == in_buffer) return;
  fail_task(task, "the GPU memory has " + std::to_string(on_gpu) + " elements and the buffer has " +
                      std::to_string(in_buffer));
}

/// The GPU that holds the memory at `address`.
inline int owner_of(const void* address, const std::string& task, gpu_health& health) {
  cudaPointerAttributes attributes{};
  health.check(cudaPointerGetAttributes(&attributes, address), "looking up a pointer");
  if (attributes.type != cudaMemoryTypeDevice && attributes.type != cudaMemoryTypeManaged) {
    fail_task(task, "its span is not in GPU memory; for host memory use yoke::borrow");
  }
  return attributes.device;
}

inline void copy_between_gpus(const cuda_chunk& chunk, const std::string& task, void* to, const void* from,
                              std::size_t bytes) {
  gpu_health& health = cuda_lane::of(chunk).health();
  const int target = owner_of(to, task, health);
  const int source = owner_of(from, task, health);
  const cudaError_t status = queue_gpu_copy(to, target, from, source, bytes, chunk.stream());
  if (status != cudaSuccess) health.check(status, "the copy of task " + in_quotes(task));
}

}  // namespace yoke::detail

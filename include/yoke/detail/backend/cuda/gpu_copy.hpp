#pragma once

#include <yoke/detail/backend/cuda/status.hpp>

#include <cstddef>

namespace yoke::detail {

/// Queues a copy of which one end may be the user's memory, for which yoke has arranged no peer access.
inline cudaError_t queue_gpu_copy(void* to, int target, const void* from, int source, std::size_t bytes,
                                  cudaStream_t stream) {
  // Without peer access, only the second call can reach a pool's memory from another GPU.
  return target == source ? cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream)
                          : cudaMemcpyPeerAsync(to, target, from, source, bytes, stream);
}

}  // namespace yoke::detail

#pragma once
#include <yoke/detail/util/hide_macros.hpp>

#include <yoke/chunk.hpp>
#include <yoke/detail/backend/cuda/lane.hpp>

#include <thrust/execution_policy.h>
#include <thrust/system/cuda/execution_policy.h>

#include <cstddef>

namespace yoke {
namespace detail {

class scratch_allocator {
 public:
  using value_type = char;

  explicit scratch_allocator(cuda_lane& lane) : lane_(&lane) {}

  [[nodiscard]] char* allocate(std::size_t bytes) const {
    return reinterpret_cast<char*>(lane_->allocate_scratch(bytes));
  }
  void deallocate(char* block, std::size_t /*bytes*/) const noexcept {
    lane_->release_scratch(reinterpret_cast<std::byte*>(block));
  }

 private:
  cuda_lane* lane_;
};

}  // namespace detail

/// A Thrust execution policy for use inside the body that got `chunk`. Algorithms run on the chunk's stream, wait only
/// where they must, and take their scratch memory from the device's pool.
inline auto thrust_policy(const cuda_chunk& chunk) {
  return thrust::cuda::par_nosync(detail::scratch_allocator(detail::cuda_lane::of(chunk))).on(chunk.stream());
}

}  // namespace yoke

#include <yoke/detail/util/restore_macros.hpp>

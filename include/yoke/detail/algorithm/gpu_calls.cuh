#pragma once

#include <yoke/thrust.cuh>

#include <thrust/for_each.h>
#include <thrust/iterator/counting_iterator.h>

#include <cstddef>
#include <string_view>

// How the algorithms put work on a chunk's stream. None waits for it: Thrust's algorithms that return a count do, and
// spin, so CUB takes their place.
namespace yoke::detail {

/// The CUB of early CUDA 12 counts in an int. This is a multiple of every block.
inline constexpr std::size_t longest_cub_call = std::size_t{1} << 30;

/// Uninitialised device memory, for work on the chunk's stream that is queued while this lives.
template <class T>
class scratch_array {
 public:
  scratch_array(const cuda_chunk& chunk, std::size_t count)
      : lane_(cuda_lane::of(chunk)), bytes_(lane_.allocate_scratch(count * sizeof(T))) {}
  scratch_array(const scratch_array&) = delete;
  scratch_array& operator=(const scratch_array&) = delete;
  ~scratch_array() { lane_.release_scratch(bytes_); }

  [[nodiscard]] T* data() const { return reinterpret_cast<T*>(bytes_); }

 private:
  cuda_lane& lane_;
  std::byte* bytes_;
};

/// `call(scratch, bytes)` is one of CUB's device-wide algorithms.
template <class Call>
void call_cub(const cuda_chunk& chunk, std::string_view doing, Call call) {
  gpu_health& health = cuda_lane::of(chunk).health();
  std::size_t bytes = 0;
  health.check(call(nullptr, bytes), doing);  // Only asks how many bytes.
  const scratch_array<std::byte> scratch(chunk, bytes);
  health.check(call(scratch.data(), bytes), doing);
}

template <class Function>
void launch_for_each(const cuda_chunk& chunk, unsigned count, const Function& function) {
  thrust::for_each_n(thrust_policy(chunk), thrust::counting_iterator<unsigned>(0), count, function);
}

}  // namespace yoke::detail

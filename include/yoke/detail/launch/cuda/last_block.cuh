#pragma once

#include <cuda_runtime.h>

// What the last block of a kernel to end can do in place of a second kernel.
namespace yoke::detail {

/// All threads of each block call this once, after their last write. In the last block, all those writes can then be
/// read, and `counter` is zero again.
__device__ inline bool is_last_block(unsigned* counter) {
  __syncthreads();
  bool is_last = false;
  if (threadIdx.x == 0) {  // Its fences cover the other threads too, through the barriers.
    const unsigned others = gridDim.x - 1;
    __threadfence();
    is_last = atomicInc(counter, others) == others;
    __threadfence();
  }
  return __syncthreads_or(is_last ? 1 : 0) != 0;
}

/// As merge_kernel does for one device. The sums are volatile, since other blocks wrote them.
template <class T>
__device__ void merge_by_block(volatile T* sums, T* totals, unsigned count, bool keeps_totals) {
  constexpr unsigned loads_in_flight = 4;
  for (unsigned first = threadIdx.x; first < count; first += loads_in_flight * blockDim.x) {
    T merged[loads_in_flight] = {};  // NOLINT(modernize-avoid-c-arrays)
    for (unsigned k = 0; k < loads_in_flight; ++k) {
      const unsigned i = first + k * blockDim.x;
      if (i < count) merged[k] = static_cast<T>((keeps_totals ? totals[i] : T{}) + sums[i]);
    }
    for (unsigned k = 0; k < loads_in_flight; ++k) {
      const unsigned i = first + k * blockDim.x;
      if (i >= count) break;
      totals[i] = merged[k];
      sums[i] = T{};
    }
  }
}

}  // namespace yoke::detail

#pragma once

#include <yoke/detail/launch/aligned_tree.hpp>
#include <yoke/detail/launch/cuda/kernel_arguments.cuh>
#include <yoke/detail/launch/cuda/launch_kernel.cuh>

#include <cstddef>

namespace yoke::detail {

// The kernels that keep scalars on a GPU in a replay.

/// Step 4 of reduction_tree.hpp, in one block. Each thread joins a subtree, and then they join those.
template <class T, class Op>
struct join_kernel {
  static constexpr unsigned most_threads = sizeof(T) <= 64 ? block_threads : 32;

  const T* leaves;
  unsigned count;
  unsigned subtree;  ///< A power of two.
  T* result;
  T init;
  Op op;

  __device__ void operator()() const {
    T* const roots = reinterpret_cast<T*>(shared_memory());
    const unsigned own = threadIdx.x;
    const unsigned first = own * subtree;
    if (first < count) roots[own] = join_aligned(leaves + first, count - first < subtree ? count - first : subtree, op);
    for (unsigned stride = 1; stride * subtree < count; stride *= 2) {
      __syncthreads();
      if (own % (2 * stride) == 0 && (own + stride) * subtree < count)
        roots[own] = static_cast<T>(op(roots[own], roots[own + stride]));
    }
    if (own == 0) *result = count == 0 ? init : static_cast<T>(op(init, roots[0]));
  }
};

/// For one thread.
template <class Body, class... Binders>
struct scalar_kernel {
  kernel_arguments<Binders...> arguments;
  Body body;

  __device__ void operator()() const {
    arguments.unpack([&](auto... each) { static_cast<void>(body(static_cast<decltype(each)>(each)...)); });
  }
};

}  // namespace yoke::detail

#pragma once

#include <yoke/detail/launch/cuda/element_walk.cuh>
#include <yoke/detail/launch/cuda/kernel_arguments.cuh>

namespace yoke::detail {

/// A grid-stride loop: neighbouring threads take neighbouring elements, so their loads coalesce.
template <bool Grid, class Body, class... Binders>
struct for_each_kernel {
  range indices;
  element_walk<Grid> walk;  ///< Its stride is the number of threads in the grid.
  kernel_arguments<Binders...> arguments;
  Body body;

  __device__ void operator()() const {
    arguments.clear_sums();
    element at = walk.start(indices.begin, blockIdx.x * blockDim.x + threadIdx.x);
    for (; at.row < indices.end; walk.advance(at)) {
      static_cast<void>(arguments.template call<Grid>(body, at.row, at.column));
    }
    arguments.flush_sums();
  }
};

}  // namespace yoke::detail

#pragma once

#include <yoke/backend/cuda/element_walk.cuh>
#include <yoke/backend/cuda/kernel_arguments.cuh>

namespace yoke::detail {

/// A grid-stride loop: neighbouring threads take neighbouring elements, so their loads coalesce.
template <bool Grid, class Body, class... Binders>
struct for_each_kernel {
  range indices;
  element_walk<Grid> walk;  ///< Its stride is the number of threads in the grid.
  kernel_arguments<Binders...> arguments;
  Body body;

  template <class Block>
  YOKE_HD void operator()(const Block& block) const {
    arguments.clear_sums(block);
    block.last_phase([&](unsigned thread) {
      element at = walk.start(indices.begin, block.index * block.threads + thread);
      for (; at.row < indices.end; walk.advance(at)) {
        static_cast<void>(arguments.template call<Grid>(body, at.row, at.column, block.shared));
      }
    });
    arguments.flush_sums(block);
  }
};

}  // namespace yoke::detail

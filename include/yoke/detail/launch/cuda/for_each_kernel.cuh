#pragma once

#include <yoke/detail/launch/cuda/element_walk.cuh>
#include <yoke/detail/launch/cuda/kernel_arguments.cuh>
#include <yoke/detail/util/fixed_divisor.hpp>

namespace yoke::detail {

/// A grid-stride loop: neighbouring threads take neighbouring elements, so their loads coalesce. The first rows are
/// taken in tiles, of which a thread has one column. Indices without a grid are laid out in rows as wide as a block.
template <bool Grid, class Body, class... Binders>
struct for_each_kernel {
  /// Four give enough loads in flight to fill the memory's pipeline. A grid's threads take longer to find their place.
  static constexpr unsigned tile_elements = Grid ? 8 : 4;
  static constexpr bool has_sums = kernel_arguments<Binders...>::any_sums;
  static constexpr bool may_tile = !Grid || !has_sums;
  static constexpr std::size_t row_step = Grid ? 1 : block_threads;
  static constexpr std::size_t tile_rows = tile_elements * row_step;

  unsigned first_row;
  unsigned tiles;
  fixed_divisor<unsigned> by_columns;
  range rest;
  element_walk<Grid> walk;  ///< Its stride is the number of threads in the grid.
  kernel_arguments<Binders...> arguments;
  Body body;

  template <class... Bytes>
  __device__ void operator()(Bytes*... origins) const {
    const unsigned thread = blockIdx.x * block_threads + threadIdx.x;
    arguments.clear_sums();
    if constexpr (may_tile) arguments.unpack_from([&](const auto&... each) { run_tiles(thread, each...); }, origins...);
    if (rest.begin != rest.end) {
      arguments.unpack([&](const auto&... each) {
        for (element at = walk.start(rest.begin, thread); at.row < rest.end; walk.advance(at))
          static_cast<void>(call_body<Grid>(body, at.row, at.column, each...));
      });
    }
    arguments.flush_sums();
  }

 private:
  /// There is a thread for each column of each tile, unless blocks have sums to flush and so are few.
  template <class... Arguments>
  __device__ void run_tiles(unsigned thread, const Arguments&... each) const {
    if constexpr (has_sums) {
      for (unsigned tile = blockIdx.x; tile < tiles; tile += gridDim.x) run_tile(tile, threadIdx.x, each...);
    } else {
      const unsigned tile = Grid ? by_columns.quotient(thread) : blockIdx.x;
      if (tile < tiles) run_tile(tile, Grid ? thread - tile * by_columns.divisor() : threadIdx.x, each...);
    }
  }

  template <class... Arguments>
  __device__ void run_tile(unsigned tile, unsigned column, const Arguments&... each) const {
    const std::size_t top = as_small(first_row + tile * unsigned{tile_rows} + (Grid ? 0 : column));
#ifdef __CUDA_ARCH__
#pragma unroll
#endif
    for (unsigned k = 0; k < tile_elements; ++k)
      static_cast<void>(call_body<Grid>(body, top + k * row_step, as_small(column), each...));
  }
};

}  // namespace yoke::detail

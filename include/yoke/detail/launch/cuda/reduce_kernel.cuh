#pragma once

#include <yoke/detail/launch/cuda/element_walk.cuh>
#include <yoke/detail/launch/cuda/kernel_arguments.cuh>
#include <yoke/detail/launch/reduction_tree.hpp>

#include <cstddef>
#include <cstring>
#include <type_traits>

namespace yoke::detail {

/// Returns `value`, in a way that keeps the multiplication which made it from fusing with the addition which takes it.
/// An empty asm would not do, because ptxas fuses too. It cannot see through an XOR with a parameter.
template <class T>
__device__ T rounded(T value, unsigned zero) {
  if constexpr (!std::is_integral_v<T>) {
    using word = std::conditional_t<sizeof(T) % sizeof(unsigned) == 0, unsigned, unsigned char>;
    auto* const bytes = reinterpret_cast<unsigned char*>(&value);
    for (std::size_t offset = 0; offset < sizeof(T); offset += sizeof(word)) {
      word bits = 0;
      memcpy(&bits, bytes + offset, sizeof bits);
      bits = static_cast<word>(bits ^ zero);
      memcpy(bytes + offset, &bits, sizeof bits);
    }
  }
  return value;
}

/// How a reduction's leaves are laid over blocks of reduction_lanes threads. Small leaves share a block.
struct leaf_layout {
  range indices;
  std::size_t leaf_rows = 1;
  std::size_t first_leaf = 0;
  std::size_t leaves = 0;
  unsigned lane_bits = 0;  ///< A leaf has 2^lane_bits threads.
};

/// Steps 2 and 3 of reduction_tree.hpp, with a thread for each lane.
template <bool Grid, class T, class Op, class Body, class... Binders>
struct reduce_kernel {
  leaf_layout layout;
  element_walk<Grid> walk;  ///< Its stride is the number of a leaf's threads.
  binding leaf_values;
  unsigned zero;
  kernel_arguments<Binders...> arguments;
  Op op;
  Body body;

  __device__ void operator()() const {
    arguments.clear_sums();
    const std::size_t per_block = blockDim.x >> layout.lane_bits;
    for (std::size_t first = blockIdx.x * per_block; first < layout.leaves; first += gridDim.x * per_block) {
      reduce_leaf(lane_of(first, threadIdx.x));
    }
    arguments.flush_sums();
  }

 private:
  /// A thread's place in the tree.
  struct leaf_lane {
    std::size_t leaf = 0;  ///< Counted from the item's first.
    unsigned lane = 0;
    std::size_t first_row = 0;
    std::size_t elements = 0;  ///< Of the leaf. 0 beyond the item's last.
  };

  [[nodiscard]] __device__ leaf_lane lane_of(std::size_t first_in_block, unsigned thread) const {
    const std::size_t leaf = first_in_block + (thread >> layout.lane_bits);
    const unsigned lane = thread & ((1U << layout.lane_bits) - 1);
    if (leaf >= layout.leaves) return {leaf, lane, 0, 0};
    const std::size_t first_row = layout.indices.begin + leaf * layout.leaf_rows;
    const std::size_t rows_left = layout.indices.end - first_row;
    return {leaf, lane, first_row, (rows_left < layout.leaf_rows ? rows_left : layout.leaf_rows) * walk.columns()};
  }

  /// A thread ends by reading only its own lane, so the next leaf can start without a barrier.
  __device__ void reduce_leaf(const leaf_lane& mine) const {
    T* const lanes = reinterpret_cast<T*>(shared_memory()) + threadIdx.x;
    if (mine.lane < mine.elements) lanes[0] = fold_lane(mine);
    __syncthreads();
    for (unsigned stride = (1U << layout.lane_bits) / 2; stride > 0; stride /= 2) {
      if (mine.lane < stride && mine.lane + stride < mine.elements)
        lanes[0] = static_cast<T>(op(lanes[0], lanes[stride]));
      __syncthreads();
    }
    if (mine.lane == 0 && mine.elements != 0) view<T>(leaf_values, false)[layout.first_leaf + mine.leaf] = lanes[0];
  }

  [[nodiscard]] __device__ T fold_lane(const leaf_lane& mine) const {
    element at = walk.start(mine.first_row, mine.lane);
    T folded = value_at(at);
    const std::size_t others = (mine.elements - 1 - mine.lane) >> layout.lane_bits;
    // The order of the joins is fixed, but the loads need not wait for them.
#ifdef __CUDA_ARCH__
#pragma unroll(kernel_arguments<Binders...>::any_sums ? 1 : 8)
#endif
    for (std::size_t i = 0; i < others; ++i) {
      walk.advance(at);
      folded = static_cast<T>(op(folded, value_at(at)));
    }
    return folded;
  }

  [[nodiscard]] __device__ T value_at(element at) const {
    return rounded(static_cast<T>(arguments.template call<Grid>(body, at.row, at.column)), zero);
  }
};

}  // namespace yoke::detail

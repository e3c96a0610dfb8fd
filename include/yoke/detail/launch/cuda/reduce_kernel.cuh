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

inline constexpr unsigned warp_threads = 32;

/// The value of the thread that is `distance` further on in the warp. All of its threads call this.
template <class T>
__device__ void shuffle_down(const T& own, T& received, unsigned distance) {
  constexpr std::size_t word_bytes = sizeof(unsigned);
  for (std::size_t offset = 0; offset < sizeof(T); offset += word_bytes) {
    const std::size_t bytes = sizeof(T) - offset < word_bytes ? sizeof(T) - offset : word_bytes;
    unsigned word = 0;
    memcpy(&word, reinterpret_cast<const unsigned char*>(&own) + offset, bytes);
    word = __shfl_down_sync(~0U, word, distance);
    memcpy(reinterpret_cast<unsigned char*>(&received) + offset, &word, bytes);
  }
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
    arguments.unpack([&](const auto&... each) {
      for (std::size_t first = blockIdx.x * per_block; first < layout.leaves; first += gridDim.x * per_block)
        reduce_leaf(lane_of(first, threadIdx.x), each...);
    });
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

  /// Small values cross a warp by shuffles, so that a leaf costs two barriers, or none if it has one warp.
  static constexpr bool shuffles = sizeof(T) <= 32;

  template <class... Arguments>
  __device__ void reduce_leaf(const leaf_lane& mine, const Arguments&... each) const {
    const unsigned lanes = 1U << layout.lane_bits;
    constexpr unsigned most_joiners = shuffles ? warp_threads : 1;
    const unsigned joiners = lanes < most_joiners ? lanes : most_joiners;
    const unsigned filled = mine.elements < lanes ? static_cast<unsigned>(mine.elements) : lanes;
    raw_values<T, 2> held;  // Its own, and its partner's.
    memset(static_cast<void*>(held.at), 0, sizeof(T));
    if (mine.lane < filled) fold_lane(held.at[0], mine, each...);
    if (lanes > joiners) join_in_shared_memory(held.at[0], mine.lane, filled, joiners);
    if constexpr (shuffles) {
      for (unsigned stride = joiners / 2; stride > 0; stride /= 2) {
        shuffle_down(held.at[0], held.at[1], stride);
        if (mine.lane < stride && mine.lane + stride < filled) held.at[0] = static_cast<T>(op(held.at[0], held.at[1]));
      }
    }
    if (mine.lane == 0 && filled != 0) view<T>(leaf_values, false)[layout.first_leaf + mine.leaf] = held.at[0];
  }

  /// The steps with a stride of at least `joiners`. Each of that many threads has all the lanes that meet in its own.
  __device__ void join_in_shared_memory(T& own, unsigned lane, unsigned filled, unsigned joiners) const {
    T* const values = reinterpret_cast<T*>(shared_memory()) + (threadIdx.x - lane);
    if (lane < filled) values[lane] = own;
    __syncthreads();
    if (lane < joiners && lane < filled) {
      for (unsigned stride = (1U << layout.lane_bits) / 2; stride >= joiners; stride /= 2) {
        for (unsigned j = lane; j < stride && j + stride < filled; j += joiners)
          values[j] = static_cast<T>(op(values[j], values[j + stride]));
      }
      own = values[lane];
    }
    __syncthreads();
  }

  template <class... Arguments>
  __device__ void fold_lane(T& folded, const leaf_lane& mine, const Arguments&... each) const {
    element at = walk.start(mine.first_row, mine.lane);
    const std::size_t count = 1 + ((mine.elements - 1 - mine.lane) >> layout.lane_bits);
    // The order of the joins is fixed, but the loads need not wait for them. With the first inside the loop, a whole
    // leaf leaves no remainder to be loaded one by one.
#ifdef __CUDA_ARCH__
#pragma unroll(kernel_arguments<Binders...>::any_sums ? 1 : 8)
#endif
    for (std::size_t i = 0; i < count; ++i, walk.advance(at)) {
      const T value = value_at(at, each...);
      folded = i == 0 ? value : static_cast<T>(op(folded, value));
    }
  }

  template <class... Arguments>
  [[nodiscard]] __device__ T value_at(element at, const Arguments&... each) const {
    return rounded(static_cast<T>(call_body<Grid>(body, at.row, at.column, each...)), zero);
  }
};

}  // namespace yoke::detail

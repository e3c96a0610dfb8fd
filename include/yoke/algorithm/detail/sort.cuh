#pragma once

#include <yoke/algorithm/detail/blocks.hpp>
#include <yoke/algorithm/detail/functions.hpp>

#include <thrust/sort.h>

#include <algorithm>
#include <bit>
#include <cstddef>

// What sort and sort_by_key share on a GPU.
namespace yoke::detail {

/// Thrust's scratch is as large as what it sorts, and lies outside the budget, so a long chunk becomes several runs.
inline std::size_t longest_gpu_run(std::size_t block, std::size_t row_bytes) {
  constexpr std::size_t most_bytes = std::size_t{256} << 20;
  return std::max(block, std::bit_floor(most_bytes / row_bytes));
}

/// Thrust sorts by radix only if it sees the plain comparison.
template <class Less>
Less order_for_thrust(const Less& less) {
  return less;
}

template <class T>
::cuda::std::less<T> order_for_thrust(const marked_function<bool, ::cuda::std::less<T>>& less) {
  return less.function;
}

template <class T>
::cuda::std::greater<T> order_for_thrust(const marked_function<bool, ::cuda::std::greater<T>>& less) {
  return less.function;
}

}  // namespace yoke::detail

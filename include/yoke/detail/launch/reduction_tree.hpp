#pragma once

#include <yoke/config.hpp>
#include <yoke/range.hpp>

#include <algorithm>
#include <bit>
#include <cstddef>

// The order of a reduction, which depends on its size alone, so that every split and device gives the same bits.
//
//   1. The indices are cut into leaves of leaf_size() indices (rows, for a shape).
//   2. Element e of a leaf, counted row by row, goes to lane e % reduction_lanes<T>. A lane folds its elements in
//      order, starting from its first.
//   3. For stride = reduction_lanes<T> / 2, ..., 1: lane[j] = op(lane[j], lane[j + stride]) for each j < stride
//      whose partner has any element. Lane 0 is the leaf's value.
//   4. The leaves are joined in an aligned binary tree, and the result is op(init, root).
namespace yoke::detail {

/// A block of GPU threads, fewer when their values would not fit in shared memory.
template <class T>
inline constexpr std::size_t reduction_lanes = std::bit_floor(std::clamp<std::size_t>(32768 / sizeof(T), 1, 256));

/// Enough leaves to balance finely and to fill a GPU, and few enough that joining them costs microseconds.
constexpr std::size_t leaf_size(shape size) {
  constexpr std::size_t fewest_leaves = 2048;
  constexpr std::size_t most_leaves = 65536;
  constexpr std::size_t good_leaf_elements = 8192;
  const std::size_t good_rows = good_leaf_elements / std::max<std::size_t>(size.columns, 1);
  const std::size_t rows = std::max(std::min(size.rows / fewest_leaves, good_rows), 2 * (size.rows / most_leaves));
  return std::bit_floor(std::max<std::size_t>(rows, 1));
}

/// Room for values, without asking for a default constructor.
template <class T, std::size_t Count>
union raw_values {
  YOKE_HD raw_values() {}  // NOLINT(modernize-use-equals-default): that would be deleted for some T
  T at[Count];             // NOLINT(modernize-avoid-c-arrays)
};

/// The body of a reduce task. The task's last access is the buffer of leaf values, one row for each leaf.
template <class T, class Op, class Body>
struct reduction_body {
  T init;
  Op op;
  Body body;
};

}  // namespace yoke::detail

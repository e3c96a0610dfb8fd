#pragma once

#include <yoke/config.hpp>
#include <yoke/detail/launch/reduction_tree.hpp>

#include <cstddef>

namespace yoke::detail {

// Step 4 of reduction_tree.hpp, for a CPU or a GPU thread. An op that is only for the host is never called on a GPU.

inline constexpr std::size_t unrolled_leaves = 8;

#ifdef __NVCC__
#define YOKE_DETAIL_ANY_SPACE _Pragma("nv_exec_check_disable")
#else
#define YOKE_DETAIL_ANY_SPACE
#endif

YOKE_DETAIL_ANY_SPACE
template <std::size_t Count, class T, class Op>
YOKE_HD T join_whole_tree(const T* values, const Op& op) {
  if constexpr (Count == 1) {
    return values[0];
  } else {
    const T left = join_whole_tree<Count / 2>(values, op);
    const T right = join_whole_tree<Count / 2>(values + Count / 2, op);
    return static_cast<T>(op(left, right));
  }
}

/// Joins neighbours in pairs, then those in pairs, and so on. A last one without a partner goes up as it is.
YOKE_DETAIL_ANY_SPACE
template <class T, class Op>
YOKE_HD T join_aligned(const T* values, std::size_t count, const Op& op) {
  constexpr std::size_t most_levels = 18;  // See leaf_size().
  raw_values<T, most_levels> unpaired;
  std::size_t depth = 0;
  for (std::size_t done = 0; done < count;) {
    const std::size_t size = count - done >= unrolled_leaves ? unrolled_leaves : 1;
    T joined = size == 1 ? values[done] : join_whole_tree<unrolled_leaves>(values + done, op);
    for (std::size_t before = size == 1 ? done % unrolled_leaves : done / unrolled_leaves; before % 2 != 0; before /= 2)
      joined = static_cast<T>(op(unpaired.at[--depth], joined));
    unpaired.at[depth++] = joined;
    done += size;
  }
  T joined = unpaired.at[--depth];
  while (depth > 0) joined = static_cast<T>(op(unpaired.at[--depth], joined));
  return joined;
}

#undef YOKE_DETAIL_ANY_SPACE

}  // namespace yoke::detail

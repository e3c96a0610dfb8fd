#pragma once

#include <yoke/detail/graph/stop_poll.hpp>
#include <yoke/detail/launch/aligned_tree.hpp>
#include <yoke/detail/launch/binders.hpp>
#include <yoke/detail/launch/loop_hints.hpp>
#include <yoke/detail/launch/read_ahead.hpp>
#include <yoke/detail/launch/reduction_tree.hpp>
#include <yoke/detail/launch/row_check.hpp>

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <span>
#include <type_traits>

// The loops that run reduce on a CPU thread.
namespace yoke::detail {

template <class T>
using lane_values = raw_values<T, reduction_lanes<T>>;

/// Step 3 of reduction_tree.hpp for some lanes that lie `Stride` apart, in registers.
template <std::size_t Size, std::size_t Stride = 1, class T, class Op>
T fold_small_leaf(const T* values, const Op& op) {
  if constexpr (Size == 1) {
    return values[0];
  } else {
    return static_cast<T>(op(fold_small_leaf<Size / 2, 2 * Stride>(values, op),
                             fold_small_leaf<Size / 2, 2 * Stride>(values + Stride, op)));
  }
}

/// The same for all the lanes in use, which are a power of two. Each loop takes three strides, and vectorises.
template <std::size_t Size, class T, class Op>
T fold_lanes(T* lanes, std::size_t used, const Op& op) {
  constexpr std::size_t at_once = 8;
  if constexpr (Size > 1) {
    if (used < Size) return fold_lanes<Size / 2>(lanes, used, op);
  }
  if constexpr (Size > at_once) {
    constexpr std::size_t left = Size / at_once;
    for (std::size_t j = 0; j < left; ++j) lanes[j] = fold_small_leaf<at_once, left>(lanes + j, op);
    return fold_lanes<left>(lanes, left, op);
  } else {
    return fold_small_leaf<Size>(lanes, op);
  }
}

/// Whether the compiler may fuse the body's last multiplication with `op`, which would change the bits.
#if defined(__x86_64__) && !defined(__FMA__) && !defined(__FMA4__) && !defined(__AVX512F__)
inline constexpr bool may_fuse = false;
#else
inline constexpr bool may_fuse = true;
#endif

/// Nothing that has been stored there can fuse with what loads it.
inline void pass_through_memory(const void* values) { asm volatile("" : : "r"(values) : "memory"); }

/// Steps 2 and 3. `compute(count, take)` calls `take(j, value)` for each of the leaf's next elements.
template <class T, class Op, class Compute>
[[gnu::always_inline]] inline T fold_leaf(std::size_t elements, const Op& op, Compute compute) {
  constexpr std::size_t lanes = reduction_lanes<T>;
  lane_values<T> folded;
  const auto fold_in = [&](std::size_t j, const T& value) { folded.at[j] = static_cast<T>(op(folded.at[j], value)); };
  const std::size_t used = std::min(elements, lanes);
  compute(used, [&](std::size_t j, const T& value) { folded.at[j] = value; });
  pass_through_memory(folded.at);
  for (std::size_t done = used; done < elements; done += lanes) {
    const std::size_t count = std::min(elements - done, lanes);
    if constexpr (may_fuse) {
      lane_values<T> next;
      compute(count, [&](std::size_t j, const T& value) { next.at[j] = value; });
      pass_through_memory(next.at);
      for (std::size_t j = 0; j < count; ++j) fold_in(j, next.at[j]);
    } else {
      compute(count, fold_in);
    }
  }
  const std::size_t whole = std::bit_floor(used);
  for (std::size_t j = whole; j < used; ++j) fold_in(j - whole, folded.at[j]);
  return fold_lanes<lanes>(folded.at, whole, op);
}

inline constexpr std::size_t largest_small_leaf = 32;

/// `size` is a power of two.
template <std::size_t Size = largest_small_leaf, class T, class Op>
void fold_small_leaves(const T* values, std::size_t size, std::span<T> leaves, const Op& op) {
  if constexpr (Size > 1) {
    if (size < Size) return fold_small_leaves<Size / 2>(values, size, leaves, op);
  }
  for (std::size_t i = 0; i < leaves.size(); ++i) leaves[i] = fold_small_leaf<Size>(values + i * Size, op);
}

/// Computes the elements of many small leaves in one loop, which vectorises. Returns the first index that is left.
template <class T, class Op, class Element>
std::size_t fold_many_leaves(range indices, std::size_t leaf, const view<T>& leaves, const Op& op,
                             const Element& element) {
  lane_values<T> values;
  std::size_t first = indices.begin;
  while (const std::size_t count = std::min(indices.end - first, reduction_lanes<T>) & ~(leaf - 1)) {
    YOKE_DETAIL_UNROLL
    for (std::size_t j = 0; j < count; ++j) values.at[j] = element(first + j);
    pass_through_memory(values.at);
    const int bits = std::countr_zero(leaf);
    fold_small_leaves(values.at, leaf, std::span(&leaves[first >> bits], count >> bits), op);
    first += count;
  }
  return first;
}

/// Calls `step(j)` for each of `count` elements from that row and column on, which go down the rows unless in a `Grid`.
template <bool Grid, class Step, class... Ahead>
[[gnu::always_inline]] inline void walk([[maybe_unused]] std::size_t row, [[maybe_unused]] std::size_t column,
                                        std::size_t count, const Step& step, const Ahead&... ahead) {
  std::size_t first = 0;
  if constexpr (sizeof...(Ahead) > 0) {
    for (; count - first >= elements_for_each_prefetch; first += elements_for_each_prefetch) {
      (ahead(Grid ? row : row + first, Grid ? column + first : 0), ...);
      YOKE_DETAIL_UNROLL
      for (std::size_t j = 0; j < elements_for_each_prefetch; ++j) step(first + j);
    }
  }
  YOKE_DETAIL_UNROLL
  for (std::size_t j = first; j < count; ++j) step(j);
}

/// Computes a shape's elements in order, from the start of a row, in stretches that the compiler can vectorise.
template <class Element, class... Ahead>
auto row_by_row(std::size_t row, std::size_t columns, const Element& element, const Ahead&... ahead) {
  return [row, columns, &element, &ahead..., column = std::size_t{0}](std::size_t count, const auto& take) mutable {
    for (std::size_t done = 0; done < count;) {
      const std::size_t stretch = std::min(count - done, columns - column);
      walk<true>(row, column, stretch, [&](std::size_t j) { take(done + j, element(row, column + j)); }, ahead...);
      done += stretch;
      column = column + stretch == columns ? 0 : column + stretch;
      row += column == 0 ? 1 : 0;
    }
  };
}

template <class Element, class... Ahead>
auto one_by_one(std::size_t index, const Element& element, const Ahead&... ahead) {
  return [index, &element, &ahead...](std::size_t count, const auto& take) mutable {
    walk<false>(index, 0, count, [&](std::size_t j) { take(j, element(index + j)); }, ahead...);
    index += count;
  };
}

/// Integers do not round, so every order gives the tree's result, and this one stays in registers.
template <class T, class Op, class Element>
T fold_exactly(std::size_t first, std::size_t elements, const Op& op, const Element& element) {
  T folded = element(first);
  for (std::size_t i = 1; i < elements; ++i) folded = static_cast<T>(op(folded, element(first + i)));
  return folded;
}

template <bool Grid, class T, class Op, class Element, class... Ahead>
[[gnu::always_inline]] inline void fold_leaves(const task& job, const launch& item, const view<T>& leaves, const Op& op,
                                               const Element& element, [[maybe_unused]] const Ahead&... ahead) {
  const std::size_t leaf = job.leaf;
  const int leaf_bits = std::countr_zero(leaf);
  const std::size_t columns = Grid ? job.columns : 1;
  for (range block = first_block(item); !block.empty(); block = block_after(block, item)) {
    std::size_t first = block.begin;
    if constexpr (!Grid && std::is_floating_point_v<T>) {
      if (leaf <= largest_small_leaf) first = fold_many_leaves(block, leaf, leaves, op, element);
    }
    for (; first < block.end; first += leaf) {
      const std::size_t elements = std::min(leaf, block.end - first) * columns;
      if constexpr (Grid) {
        leaves[first >> leaf_bits] = fold_leaf<T>(elements, op, row_by_row(first, columns, element, ahead...));
      } else if constexpr (std::is_integral_v<T>) {
        leaves[first >> leaf_bits] = fold_exactly<T>(first, elements, op, element);
      } else {
        leaves[first >> leaf_bits] = fold_leaf<T>(elements, op, one_by_one(first, element, ahead...));
      }
    }
  }
}

template <bool Grid, class T, class Op, class Body, class... Binders>
void host_reduce(const task& job, const launch& item) {
  with_binders<Binders...>(item.bindings, [&](const Binders... binders) {
    const auto& parts = body_of<reduction_body<T, Op, Body>>(job);
    local_body<Body> body = parts.body;
    declared_rows allowed(job, item);
    const auto element = [&](std::size_t row, auto... column) {
      allowed.narrow_to({row, row + 1});
      return static_cast<T>(body(row, column..., binders.get()...));
    };
    const view<T> leaves(item.bindings.back(), false);
    // The thread that joins them has their cache lines. Taking those in one burst is far quicker than one at a time.
    const range own{item.indices.begin >> std::countr_zero(job.leaf), divide_up(item.indices.end, job.leaf)};
    if (!own.empty())
      std::memset(static_cast<void*>(leaves.data() + (own.begin - leaves.first_row())), 0, own.size() * sizeof(T));
    if constexpr (sizeof...(Binders) > 0 && (Grid || !std::is_integral_v<T>)) {
      if ((read_ahead<Binders>(binders, item.indices).is_needed() || ...)) {
        fold_leaves<Grid>(job, item, leaves, parts.op, element, read_ahead<Binders>(binders, item.indices)...);
        return;
      }
    }
    fold_leaves<Grid>(job, item, leaves, parts.op, element);
  });
}

/// Step 4 of reduction_tree.hpp. The accesses are the leaves and the result.
template <class T, class Op, class Body>
void join_leaves(const task& job, const launch& item) {
  const auto& parts = body_of<reduction_body<T, Op, Body>>(job);
  const binding& leaves = item.bindings[0];
  const auto* const values = reinterpret_cast<const T*>(leaves.data);
  view<T>(item.bindings[1], false)[0] =
      leaves.rows == 0 ? parts.init : static_cast<T>(parts.op(parts.init, join_aligned(values, leaves.rows, parts.op)));
}

}  // namespace yoke::detail

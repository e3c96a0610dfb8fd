#pragma once

#include <yoke/detail/graph/stop_poll.hpp>
#include <yoke/detail/launch/binders.hpp>
#include <yoke/detail/launch/reduction_tree.hpp>
#include <yoke/detail/launch/row_check.hpp>

#include <algorithm>
#include <cstddef>
#include <type_traits>

// The loops that run for_each and reduce on a CPU thread.
namespace yoke::detail {

/// A small body is copied to the stack, where the compiler can see that no store changes its captures.
template <class Body>
using local_body =
    std::conditional_t<std::is_trivially_copyable_v<Body> && std::is_copy_constructible_v<Body> && sizeof(Body) <= 128,
                       const Body, const Body&>;

template <bool Grid, class Body, class... Binders>
void host_for_each(const task& job, const launch& item) {
  with_binders<Binders...>(item.bindings, [&](const Binders... binders) {
    local_body<Body> body = body_of<Body>(job);
    [[maybe_unused]] const std::size_t columns = job.columns;
    declared_rows allowed(job, item);
    for (range block = first_block(item); !block.empty(); block = block_after(block, item)) {
      for (std::size_t i = block.begin; i < block.end; ++i) {
        allowed.narrow_to({i, i + 1});
        if constexpr (Grid) {
          for (std::size_t column = 0; column < columns; ++column) body(i, column, binders.get()...);
        } else {
          body(i, binders.get()...);
        }
      }
    }
  });
}

/// Room for one value in each lane, without asking for a default constructor.
template <class T>
union lane_values {
  lane_values() {}           // NOLINT(modernize-use-equals-default): that would be deleted for some T
  T at[reduction_lanes<T>];  // NOLINT(modernize-avoid-c-arrays)
};

/// Steps 2 and 3 of reduction_tree.hpp. `fill(out, count)` computes the leaf's next elements.
template <class T, class Op, class Fill>
T fold_leaf(std::size_t elements, const Op& op, Fill fill) {
  constexpr std::size_t lanes = reduction_lanes<T>;
  lane_values<T> folded;
  lane_values<T> next;
  std::size_t used = std::min(elements, lanes);
  for (std::size_t done = 0; done < elements; done += lanes) {
    const std::size_t count = std::min(elements - done, lanes);
    T* const out = done == 0 ? folded.at : next.at;
    fill(out, count);
    // The values go through memory, so that the body's last multiplication and `op` cannot fuse into an FMA.
    asm volatile("" : : "r"(out) : "memory");
    if (done == 0) continue;
    for (std::size_t j = 0; j < count; ++j) folded.at[j] = static_cast<T>(op(folded.at[j], next.at[j]));
  }
  for (std::size_t stride = std::bit_ceil(used) / 2; stride > 0; used = stride, stride /= 2) {
    for (std::size_t j = 0; j + stride < used; ++j)
      folded.at[j] = static_cast<T>(op(folded.at[j], folded.at[j + stride]));
  }
  return folded.at[0];
}

/// Computes a shape's elements in order, from the start of a row, in stretches that the compiler can vectorise.
template <class T, class Element>
auto row_by_row(std::size_t row, std::size_t columns, const Element& element) {
  return [row, columns, &element, column = std::size_t{0}](T* out, std::size_t count) mutable {
    while (count > 0) {
      const std::size_t stretch = std::min(count, columns - column);
      for (std::size_t j = 0; j < stretch; ++j) out[j] = element(row, column + j);
      out += stretch;
      count -= stretch;
      column = column + stretch == columns ? 0 : column + stretch;
      row += column == 0 ? 1 : 0;
    }
  };
}

template <class T, class Element>
auto one_by_one(std::size_t index, const Element& element) {
  return [index, &element](T* out, std::size_t count) mutable {
    for (std::size_t j = 0; j < count; ++j) out[j] = element(index + j);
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
    for (range block = first_block(item); !block.empty(); block = block_after(block, item)) {
      for (std::size_t first = block.begin; first < block.end; first += job.leaf) {
        const std::size_t elements = std::min(job.leaf, block.end - first) * job.columns;
        if constexpr (Grid) {
          leaves[first / job.leaf] = fold_leaf<T>(elements, parts.op, row_by_row<T>(first, job.columns, element));
        } else if constexpr (std::is_integral_v<T>) {
          leaves[first / job.leaf] = fold_exactly<T>(first, elements, parts.op, element);
        } else {
          leaves[first / job.leaf] = fold_leaf<T>(elements, parts.op, one_by_one<T>(first, element));
        }
      }
    }
  });
}

/// Step 4 of reduction_tree.hpp. The accesses are the leaves, which serve as scratch, and the result.
template <class T, class Op, class Body>
void join_leaves(const task& job, const launch& item) {
  const auto& parts = body_of<reduction_body<T, Op, Body>>(job);
  const view<T> values(item.bindings[0], false);
  for (std::size_t count = values.rows(); count > 1; count = divide_up(count, 2)) {
    for (std::size_t i = 0; i < count / 2; ++i) values[i] = static_cast<T>(parts.op(values[2 * i], values[2 * i + 1]));
    if (count % 2 != 0) values[count / 2] = values[count - 1];
  }
  view<T>(item.bindings[1], false)[0] =
      values.rows() == 0 ? parts.init : static_cast<T>(parts.op(parts.init, values[0]));
}

}  // namespace yoke::detail

#pragma once

#include <yoke/detail/launch/cuda/launch_kernel.cuh>

#include <yoke/detail/backend/cuda/lane.hpp>
#include <yoke/detail/graph/task.hpp>
#include <yoke/detail/launch/cuda/for_each_kernel.cuh>
#include <yoke/detail/launch/cuda/reduce_kernel.cuh>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <type_traits>

// The launchers of for_each and reduce on a GPU.
namespace yoke::detail {

/// How many blocks share `units` of work, each unit enough for one block. All take the same number, within one.
inline unsigned grid_blocks(std::size_t units, const shared_layout& shared, const launch& item) {
  // Many short blocks even out uneven indices and leave a short tail. A block with sums of its own has to flush them,
  // so there are few of those: 24 to an SM makes whole waves whether 1, 2, 3, 4, 6 or 8 are resident.
  const std::size_t per_sm = shared.holds_sums() ? 24 : 256;
  const std::size_t most = per_sm * item.resources->sm_count();
  return static_cast<unsigned>(divide_up(units, divide_up(units, most)));
}

inline void check_launch(cudaError_t status, const task& job, const launch& item) {
  if (status != cudaSuccess) item.resources->health().check(status, "launching task " + in_quotes(job.name));
}

template <bool Grid, class Body, class... Binders>
void cuda_for_each(const task& job, const launch& item) {
  const std::size_t elements = item.indices.size() * job.columns;
  if (elements == 0) return;
  shared_layout shared(0);
  const kernel_arguments<Binders...> arguments(item.bindings, shared);
  const unsigned blocks = grid_blocks(divide_up(elements, block_threads), shared, item);
  const element_walk<Grid> walk(job.columns, blocks * block_threads);
  check_launch(launch_kernel(for_each_kernel<Grid, Body, Binders...>{item.indices, walk, arguments, body_of<Body>(job)},
                             {blocks, block_threads, shared.bytes()}, item.stream),
               job, item);
}

template <bool Grid, class T, class Op, class Body, class... Binders>
void cuda_reduce(const task& job, const launch& item) {
  if (item.indices.empty()) return;
  constexpr auto threads = static_cast<unsigned>(reduction_lanes<T>);
  const auto lanes = static_cast<unsigned>(std::bit_ceil(std::min(job.leaf * job.columns, reduction_lanes<T>)));
  const leaf_layout layout{.indices = item.indices,
                           .leaf_rows = job.leaf,
                           .first_leaf = item.indices.begin / job.leaf,
                           .leaves = divide_up(item.indices.size(), job.leaf),
                           .lane_bits = static_cast<unsigned>(std::countr_zero(lanes))};
  shared_layout shared(threads * sizeof(T));
  const kernel_arguments<Binders...> arguments(item.bindings, shared);
  const unsigned blocks = grid_blocks(divide_up(layout.leaves, threads / lanes), shared, item);
  const auto& parts = body_of<reduction_body<T, Op, Body>>(job);
  using kernel = reduce_kernel<Grid, T, Op, Body, Binders...>;
  check_launch(
      launch_kernel(kernel{layout, {job.columns, lanes}, item.bindings.back(), 0, arguments, parts.op, parts.body},
                    {blocks, threads, shared.bytes()}, item.stream),
      job, item);
}

/// nvcc would read a long double as a double, so a task that has one stays on the CPU.
template <class T>
inline constexpr bool has_long_double = std::is_same_v<std::remove_cv_t<T>, long double>;
template <class T>
inline constexpr bool has_long_double<view<T>> = has_long_double<T>;
template <class T>
inline constexpr bool has_long_double<accumulator<T>> = has_long_double<T>;

/// See detail/launch/compiler.hpp.
struct cuda_compiler {
  template <bool Grid, class Body, class... Binders>
  static void attach_for_each([[maybe_unused]] task& job) {
    static_assert(std::is_copy_constructible_v<Body>, "a body that runs on a GPU must be copyable");
    if constexpr (!(has_long_double<typename Binders::argument> || ...)) {
      job.on_cuda = cuda_for_each<Grid, Body, Binders...>;
      job.load_kernel = load_kernel<for_each_kernel<Grid, Body, Binders...>>;
    }
  }

  template <bool Grid, class T, class Op, class Body, class... Binders>
  static void attach_reduce([[maybe_unused]] task& job) {
    static_assert(std::is_copy_constructible_v<Body> && std::is_copy_constructible_v<Op>,
                  "a body and an op that run on a GPU must be copyable");
    if constexpr (!(has_long_double<T> || ... || has_long_double<typename Binders::argument>)) {
      job.on_cuda = cuda_reduce<Grid, T, Op, Body, Binders...>;
      job.load_kernel = load_kernel<reduce_kernel<Grid, T, Op, Body, Binders...>>;
    }
  }
};

}  // namespace yoke::detail

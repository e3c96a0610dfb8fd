#pragma once

#include <yoke/detail/launch/cuda/launch_kernel.cuh>
#include <yoke/detail/launch/cuda/merge_kernel.cuh>
#include <yoke/detail/launch/cuda/piece_kernel.cuh>
#include <yoke/detail/launch/cuda/scalar_kernels.cuh>

#include <yoke/detail/backend/cuda/lane.hpp>
#include <yoke/detail/graph/task.hpp>
#include <yoke/detail/launch/cuda/for_each_kernel.cuh>
#include <yoke/detail/launch/cuda/reduce_kernel.cuh>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <type_traits>
#include <utility>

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

template <class... Binders>
kernel_arguments<Binders...> bind_arguments(const launch& item, shared_layout& shared) {
  kernel_arguments<Binders...> arguments(item.bindings, shared);
  for (const fused_merge& each : item.fused_merges)
    arguments.merge_at_end(each.access, each.totals, each.keeps_totals, item.resources->block_counter());
  return arguments;
}

/// Whether no view writes rows that another has.
inline bool are_disjoint(const task& job, const launch& item) {
  for (const access& written : job.accesses) {
    for (const access& other : job.accesses) {
      if (!written.writes() || &other == &written || other.buffer != written.buffer) continue;
      const auto window = [&](const access& of) {
        return item.bindings[static_cast<std::size_t>(&of - job.accesses.data())].window;
      };
      if (windows_overlap(window(written), window(other), written.buffer->rows())) return false;
    }
  }
  return true;
}

/// Tiles leave fewer threads, so they are for launches that still fill the GPU. They count in 32 bits.
inline bool suits_tiles(const task& job, const launch& item, std::size_t tile_elements) {
  constexpr std::size_t threads_on_an_sm = 512;
  const std::size_t threads = item.indices.size() * job.columns / tile_elements;
  const auto is_small = [](const binding& each) { return std::max(each.rows, each.columns) < small_limit; };
  return threads >= threads_on_an_sm * item.resources->sm_count() &&
         std::max(threads + block_threads, item.indices.end) < small_limit &&
         std::ranges::all_of(item.bindings, is_small) && are_disjoint(job, item);
}

template <bool Grid, class Body, class... Binders>
void cuda_for_each(const task& job, const launch& item) {
  const std::size_t elements = item.indices.size() * job.columns;
  if (elements == 0) return;
  shared_layout shared(0);
  const auto arguments = bind_arguments<Binders...>(item, shared);
  using kernel = for_each_kernel<Grid, Body, Binders...>;
  const bool is_tiled = kernel::may_tile && suits_tiles(job, item, kernel::tile_elements);
  const std::size_t tiles = is_tiled ? item.indices.size() / kernel::tile_rows : 0;
  const range rest{item.indices.begin + tiles * kernel::tile_rows, item.indices.end};
  const std::size_t units = divide_up(tiles > 0 ? tiles * kernel::row_step * job.columns : elements, block_threads);
  const unsigned blocks =
      tiles > 0 && !kernel::has_sums ? static_cast<unsigned>(units) : grid_blocks(units, shared, item);
  const element_walk<Grid> walk(job.columns, blocks * block_threads);
  const fixed_divisor<unsigned> by_columns(tiles > 0 ? static_cast<unsigned>(job.columns) : 1);
  const kernel loop{static_cast<unsigned>(item.indices.begin),
                    static_cast<unsigned>(tiles),
                    by_columns,
                    rest,
                    walk,
                    arguments,
                    body_of<Body>(job)};
  const launch_shape size{blocks, block_threads, shared.bytes()};
  const auto launch_with = [&](auto*... origins) {
    return launch_kernel(loop, size, {item.stream, item.chain}, origins...);
  };
  check_launch(arguments.with_origins(launch_with), job, item);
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
  const auto arguments = bind_arguments<Binders...>(item, shared);
  const unsigned blocks = grid_blocks(divide_up(layout.leaves, threads / lanes), shared, item);
  const auto& parts = body_of<reduction_body<T, Op, Body>>(job);
  using kernel = reduce_kernel<Grid, T, Op, Body, Binders...>;
  check_launch(
      launch_kernel(kernel{layout, {job.columns, lanes}, item.bindings.back(), 0, arguments, parts.op, parts.body},
                    {blocks, threads, shared.bytes()}, {item.stream, item.chain}),
      job, item);
}

template <class T, class Op, class Body>
void cuda_join(const task& job, const launch& item) {
  using kernel = join_kernel<T, Op>;
  const auto& parts = body_of<reduction_body<T, Op, Body>>(job);
  const binding& leaves = item.bindings[0];
  const auto subtree =
      static_cast<unsigned>(std::max(std::bit_ceil(divide_up(leaves.rows, kernel::most_threads)), unrolled_leaves));
  const auto threads = static_cast<unsigned>(std::max<std::size_t>(divide_up(leaves.rows, subtree), 1));
  const kernel join{reinterpret_cast<const T*>(leaves.data),
                    static_cast<unsigned>(leaves.rows),
                    subtree,
                    reinterpret_cast<T*>(item.bindings[1].data),
                    parts.init,
                    parts.op};
  check_launch(launch_kernel(join, {1, threads, threads * sizeof(T)}, {item.stream, item.chain}), job, item);
}

/// See merge_sums(). A template, so that only files that accumulate have it.
template <class Kernel>
void cuda_merge(const task& job, const launch& item) {
  const access& target = job.accesses.front();
  const binding& totals = item.bindings.front();
  Kernel merge{totals.data,
               totals.window.size() * totals.columns,
               target.buffer->element_bytes(),
               target.sums_are_real,
               target.keeps_old_sums,
               0,
               {}};
  if (merge.count == 0) return;
  const launch_shape size{static_cast<unsigned>(divide_up(merge.count, block_threads)),
                          static_cast<unsigned>(std::min<std::size_t>(merge.count, block_threads))};
  std::span<const binding> left = item.bindings.subspan(job.accesses.size());
  do {
    for (merge.part_count = 0; merge.part_count < Kernel::most_parts && !left.empty(); left = left.subspan(1)) {
      const std::size_t first = (left.front().window.begin - totals.window.begin) * totals.columns;
      merge.parts[merge.part_count++] = {left.front().data,
                                         {first, first + left.front().window.size() * totals.columns}};
    }
    check_launch(launch_kernel(merge, size, {item.stream, item.chain}), job, item);
    merge.keeps_totals = true;
  } while (!left.empty());
}

template <class Body, class... Binders>
void cuda_scalar_task(const task& job, const launch& item) {
  shared_layout shared(0);
  const scalar_kernel<Body, Binders...> kernel{{item.bindings, shared}, body_of<Body>(job)};
  check_launch(launch_kernel(kernel, {1, 1}, {item.stream, item.chain}), job, item);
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
  template <class Index>
  static piece_kernel kernel_for_pieces() {
    return launch_pieces<std::conditional_t<sizeof(Index) != 0, move_pieces_kernel, void>>;
  }

  template <class... Binders>
  static void attach_merges([[maybe_unused]] task& job) {
    if constexpr (kernel_arguments<Binders...>::any_sums) {
      using kernel = std::conditional_t<sizeof...(Binders) != 0, merge_kernel, void>;
      job.merge_on_cuda = [] { return std::pair<launcher, int (*)()>(cuda_merge<kernel>, load_kernel<kernel>); };
    }
  }

  template <bool Grid, class Body, class... Binders>
  static void attach_for_each([[maybe_unused]] task& job) {
    static_assert(std::is_copy_constructible_v<Body>, "a body that runs on a GPU must be copyable");
    if constexpr (!(has_long_double<typename Binders::argument> || ...)) {
      job.on_cuda = cuda_for_each<Grid, Body, Binders...>;
      job.load_kernel =
          load_kernel<for_each_kernel<Grid, Body, Binders...>, std::conditional_t<true, std::byte, Binders>...>;
    }
  }

  template <bool Grid, class T, class Op, class Body, class... Binders>
  static void attach_reduce([[maybe_unused]] task& job, [[maybe_unused]] task& join) {
    static_assert(std::is_copy_constructible_v<Body> && std::is_copy_constructible_v<Op>,
                  "a body and an op that run on a GPU must be copyable");
    if constexpr (!(has_long_double<T> || ... || has_long_double<typename Binders::argument>)) {
      job.on_cuda = cuda_reduce<Grid, T, Op, Body, Binders...>;
      job.load_kernel = load_kernel<reduce_kernel<Grid, T, Op, Body, Binders...>>;
      constexpr std::size_t largest_joined = 256;  // A thread keeps a value for each level of the tree.
      if constexpr (sizeof(T) <= largest_joined) {
        join.on_cuda = cuda_join<T, Op, Body>;
        join.load_kernel = load_kernel<join_kernel<T, Op>>;
      }
    }
  }

  template <class Body, class... Binders>
  static void attach_scalar_task([[maybe_unused]] task& job) {
    static_assert(std::is_copy_constructible_v<Body>, "a body that runs on a GPU must be copyable");
    if constexpr (!(has_long_double<typename Binders::argument> || ...)) {
      job.on_cuda = cuda_scalar_task<Body, Binders...>;
      job.load_kernel = load_kernel<scalar_kernel<Body, Binders...>>;
    }
  }
};

}  // namespace yoke::detail

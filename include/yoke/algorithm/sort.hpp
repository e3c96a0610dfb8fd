#pragma once
#include <yoke/impl/hide_macros.hpp>

#include <yoke/algorithm/detail/arguments.hpp>
#include <yoke/algorithm/detail/functions.hpp>
#include <yoke/algorithm/detail/merge.hpp>
#include <yoke/algorithm/detail/passes.hpp>

#ifdef __CUDACC__
#include <yoke/algorithm/detail/sort.cuh>
#endif

#include <algorithm>
#include <cstddef>
#include <functional>
#include <utility>

namespace yoke {
namespace detail {

template <class T, class Less>
struct sort_pass {
  std::size_t block;
  Less less;

  void operator()(host_chunk /*chunk*/, view<T> keys) const {
    if (!std::is_sorted(keys.begin(), keys.end(), less)) std::sort(keys.begin(), keys.end(), less);
  }
};

#ifdef __CUDACC__
template <class T, class Less>
void run_on_gpu(const sort_pass<T, Less>& pass, cuda_chunk chunk, view<T> keys) {
  for_each_piece({0, chunk.size()}, longest_gpu_run(pass.block, sizeof(T)), [&](range run) {
    thrust::sort(thrust_policy(chunk), keys.begin() + run.begin, keys.begin() + run.end, order_for_thrust(pass.less));
  });
}
#endif

}  // namespace detail

/// Sorts in place by `less`, a strict weak order. Equivalent elements end in any order.
template <class T, class Less = std::less<>, class Compiler = detail::this_compiler>
node sort(graph& tasks, const buffer<T>& keys, Less less = {}) {
  detail::require_one_column("sort", keys);

  auto order = detail::mark<Compiler, bool, T, T>(std::move(less));
  const detail::blocks cut = detail::sort_blocks_of(keys.rows());
  graph steps;
  detail::add_pass<Compiler>(steps, "sort: runs", cut, update(keys),
                             detail::sort_pass<T, decltype(order)>{cut.size, order});
  detail::add_merge(steps, "sort", cut, order, keys);
  return tasks.compose("sort", steps);
}

}  // namespace yoke

#include <yoke/impl/restore_macros.hpp>

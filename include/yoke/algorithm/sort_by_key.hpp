#pragma once
#include <yoke/impl/hide_macros.hpp>

#include <yoke/algorithm/detail/arguments.hpp>
#include <yoke/algorithm/detail/functions.hpp>
#include <yoke/algorithm/detail/merge.hpp>
#include <yoke/algorithm/detail/merge_sort.hpp>
#include <yoke/algorithm/detail/passes.hpp>

#ifdef __CUDACC__
#include <yoke/algorithm/detail/sort.cuh>
#endif

#include <algorithm>
#include <cstddef>
#include <functional>
#include <utility>
#include <vector>

namespace yoke {
namespace detail {

template <class Key, class Value, class Less>
struct sort_by_key_pass {
  std::size_t block;
  Less less;

  void operator()(host_chunk chunk, view<Key> keys, view<Value> values) const {
    if (std::is_sorted(keys.begin(), keys.end(), less)) return;
    std::vector<record<Key, Value>> run;
    run.reserve(chunk.size());
    for (std::size_t i = chunk.begin(); i < chunk.end(); ++i) run.push_back({keys[i], values[i]});
    merge_sort(run, by_key<Less>{less});
    store_records(run, keys.data(), values.data());
  }
};

#ifdef __CUDACC__
template <class Key, class Value, class Less>
void run_on_gpu(const sort_by_key_pass<Key, Value, Less>& pass, cuda_chunk chunk, view<Key> keys, view<Value> values) {
  for_each_piece({0, chunk.size()}, longest_gpu_run(pass.block, sizeof(Key) + sizeof(Value)), [&](range run) {
    thrust::stable_sort_by_key(thrust_policy(chunk), keys.begin() + run.begin, keys.begin() + run.end,
                               values.begin() + run.begin, order_for_thrust(pass.less));
  });
}
#endif

}  // namespace detail

/// Sorts the keys in place by `less`, and moves each value with its key. Equivalent keys keep their order.
template <class Key, class Value, class Less = std::less<>, class Compiler = detail::this_compiler>
node sort_by_key(graph& tasks, const buffer<Key>& keys, const buffer<Value>& values, Less less = {}) {
  detail::require_one_column("sort_by_key", keys);
  detail::require_one_shape("sort_by_key", keys, values);
  detail::require_distinct("sort_by_key", "the keys and the values", keys, values);

  auto order = detail::mark<Compiler, bool, Key, Key>(std::move(less));
  const detail::blocks cut = detail::sort_blocks_of(keys.rows());
  graph steps;
  detail::add_pass<Compiler>(steps, "sort_by_key: runs", cut, update(keys), update(values),
                             detail::sort_by_key_pass<Key, Value, decltype(order)>{cut.size, order});
  detail::add_merge(steps, "sort_by_key", cut, order, keys, values);
  return tasks.compose("sort_by_key", steps);
}

}  // namespace yoke

#include <yoke/impl/restore_macros.hpp>

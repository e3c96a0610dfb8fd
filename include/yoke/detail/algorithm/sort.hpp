#pragma once

#include <yoke/detail/algorithm/merge.hpp>
#include <yoke/detail/algorithm/merge_sort.hpp>
#include <yoke/detail/algorithm/order.hpp>
#include <yoke/detail/algorithm/passes.hpp>
#include <yoke/detail/algorithm/records.hpp>

#include <algorithm>
#include <cstddef>
#include <functional>
#include <string>
#include <utility>
#include <vector>

// sort and sort_by_key: the devices turn chunks into sorted runs, which the host merges.
namespace yoke::detail {

template <class Less, class Key, class... Value>
struct sort_pass {
  std::size_t block;
  Less less;

  void operator()(host_chunk chunk, view<Key> keys, view<Value>... values) const {
    if (std::is_sorted(keys.begin(), keys.end(), std::cref(less))) return;
    if constexpr (sizeof...(Value) == 0 && is_radix_order<Less>) {
      std::sort(keys.begin(), keys.end(), less);
    } else {
      sort_a_copy(chunk, keys, values...);
    }
  }

  /// Stable, and safe with any comparison. std::sort loses an element if that throws, and leaves its range if it is
  /// inconsistent.
  void sort_a_copy(host_chunk chunk, view<Key> keys, view<Value>... values) const {
    const record_arrays<Key, Value...> arrays{keys.data(), values.data()...};
    std::vector<record<Key, Value...>> run;
    run.reserve(chunk.size());
    for (std::size_t i = 0; i < chunk.size(); ++i) run.push_back(arrays.get(i));
    merge_sort(run, by_key<Less>{less});
    for (std::size_t i = 0; i < run.size(); ++i) arrays.set(i, run[i]);
  }
};

template <class Compiler, class Less, class Key, class... Value>
node add_sort(graph& tasks, const std::string& name, Less less, const buffer<Key>& keys,
              const buffer<Value>&... values) {
  auto order = order_from<Compiler, Key>(std::move(less));
  const blocks cut = sort_blocks_of(keys.rows());
  graph steps;
  add_pass<Compiler>(steps, name + ": runs", cut, update(keys), update(values)...,
                     sort_pass<decltype(order), Key, Value...>{cut.size, order});
  add_merge(steps, name, cut, order, keys, values...);
  return tasks.compose(name, steps);
}

}  // namespace yoke::detail

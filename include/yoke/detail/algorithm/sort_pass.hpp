#pragma once

#include <yoke/chunk.hpp>
#include <yoke/detail/algorithm/merge_sort.hpp>
#include <yoke/detail/algorithm/order.hpp>
#include <yoke/detail/algorithm/records.hpp>
#include <yoke/view.hpp>

#include <algorithm>
#include <cstddef>
#include <functional>
#include <vector>

namespace yoke::detail {

/// Sorts the rows of its views: a chunk, or everything.
template <class Less, class Key, class... Value>
struct sort_pass {
  std::size_t block;  ///< A GPU may leave several runs, each of whole blocks. Zero when it may not.
  Less less;

  void operator()(host_chunk /*chunk*/, view<Key> keys, view<Value>... values) const {
    if (std::is_sorted(keys.begin(), keys.end(), std::cref(less))) return;
    if constexpr (sizeof...(Value) == 0 && is_radix_order<Less>) {
      std::sort(keys.begin(), keys.end(), less);
    } else {
      sort_a_copy(keys, values...);
    }
  }

  /// Stable, and safe with any comparison. std::sort loses an element if that throws, and leaves its range if it is
  /// inconsistent.
  void sort_a_copy(view<Key> keys, view<Value>... values) const {
    const record_arrays<Key, Value...> arrays{keys.data(), values.data()...};
    const auto count = static_cast<std::size_t>(keys.end() - keys.begin());
    std::vector<record<Key, Value...>> run;
    run.reserve(count);
    for (std::size_t i = 0; i < count; ++i) run.push_back(arrays.get(i));
    merge_sort(run, by_key<Less>{less});
    for (std::size_t i = 0; i < run.size(); ++i) arrays.set(i, run[i]);
  }
};

/// What a GPU needs to sort a row, besides the row.
template <class Key, class... Value>
inline constexpr std::size_t sort_scratch_per_row =
    2 * (sizeof(record<Key, Value...>) + sizeof(Key) + sizeof(unsigned));

}  // namespace yoke::detail

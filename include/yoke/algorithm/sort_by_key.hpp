#pragma once
#include <yoke/detail/util/hide_macros.hpp>

#include <yoke/detail/algorithm/arguments.hpp>
#include <yoke/detail/algorithm/sort.hpp>
#include <yoke/detail/algorithm/sort_rows.hpp>

#ifdef __CUDACC__
#include <yoke/detail/algorithm/sort.cuh>
#endif

#include <functional>
#include <utility>

namespace yoke {

/// Sorts the keys as sort() does, and moves each row of values with its key. Equivalent keys keep their order.
template <class Key, class Value, class Less = std::less<>, class Compiler = detail::this_compiler>
node sort_by_key(graph& tasks, const buffer<Key>& keys, const buffer<Value>& values, Less less = {}) {
  detail::require_one_column("sort_by_key", keys);
  if (values.rows() != keys.rows()) detail::require_one_shape("sort_by_key", keys, values);
  detail::require_distinct("sort_by_key", "the keys and the values", keys, values);
  if (values.columns() != 1)
    return detail::add_sort_of_rows<Compiler>(tasks, "sort_by_key", std::move(less), keys, values);
  return detail::add_sort<Compiler>(tasks, "sort_by_key", std::move(less), keys, values);
}

}  // namespace yoke

#include <yoke/detail/util/restore_macros.hpp>

#pragma once
#include <yoke/detail/util/hide_macros.hpp>

#include <yoke/detail/algorithm/arguments.hpp>
#include <yoke/detail/algorithm/sort.hpp>

#ifdef __CUDACC__
#include <yoke/detail/algorithm/sort.cuh>
#endif

#include <functional>
#include <utility>

namespace yoke {

/// Sorts in place by `less`, a strict weak order. Equivalent elements end in any order. By std::less or
/// std::greater, NaNs come last. Whatever `less` does, no element is lost.
template <class T, class Less = std::less<>, class Compiler = detail::this_compiler>
node sort(graph& tasks, const buffer<T>& keys, Less less = {}) {
  detail::require_one_column("sort", keys);
  return detail::add_sort<Compiler>(tasks, "sort", std::move(less), keys);
}

}  // namespace yoke

#include <yoke/detail/util/restore_macros.hpp>

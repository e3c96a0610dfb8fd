#pragma once

#include <algorithm>
#include <vector>

namespace yoke::detail {

/// The next insertion then cannot throw. Unlike reserve(size() + 1), it grows geometrically.
template <class T>
void reserve_one_more(std::vector<T>& items) {
  if (items.size() == items.capacity()) items.reserve(std::max(2 * items.size(), items.size() + 1));
}

}  // namespace yoke::detail

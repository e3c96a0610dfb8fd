#pragma once

#include <yoke/detail/util/finite.hpp>

#include <vector>

namespace yoke::detail {

/// Whether work can be shared out in these proportions: finite, not negative, and not all zero.
inline bool are_weights(const std::vector<double>& numbers) {
  double total = 0;
  for (const double each : numbers) {
    if (!is_finite(each) || each < 0) return false;
    total += each;
  }
  return is_finite(total) && total > 0;
}

}  // namespace yoke::detail

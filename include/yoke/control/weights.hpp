#pragma once

#include <cmath>
#include <vector>

namespace yoke::detail {

/// Whether work can be shared out in these proportions: finite, not negative, and not all zero.
inline bool are_weights(const std::vector<double>& numbers) {
  double total = 0;
  for (const double each : numbers) {
    if (each < 0) return false;
    total += each;
  }
  return std::isfinite(total) && total > 0;
}

}  // namespace yoke::detail

#pragma once

#include <yoke/config.hpp>

namespace yoke::bench {

/// A sum that carries its own rounding error, for about 106 bits in all. Rounded to a double it is the same in any
/// order of addition, unless it lies within that last error of a tie.
struct wide_sum {
  double leading = 0;
  double error = 0;

  [[nodiscard]] YOKE_HD double rounded() const { return leading + error; }
};

/// Knuth's two-sum, which finds the error of an addition exactly.
struct add_wide {
  YOKE_HD wide_sum operator()(const wide_sum& a, const wide_sum& b) const {
    const double sum = a.leading + b.leading;
    const double from_b = sum - a.leading;
    const double lost = (a.leading - (sum - from_b)) + (b.leading - from_b);
    return {sum, lost + (a.error + b.error)};
  }
};

}  // namespace yoke::bench

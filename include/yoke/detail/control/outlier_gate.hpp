#pragma once

#include <yoke/detail/tuning/estimation.hpp>
#include <yoke/range.hpp>

namespace yoke::detail {

/// Holds back a timing that is wildly over its prediction until a second one agrees: the next timing, if the
/// worker has slowed down, or a later one of the same indices, if they are costly.
class outlier_gate {
 public:
  bool admits(range indices, double seconds, double predicted) {
    const bool is_wild = predicted > 0 && seconds > tuning::outlier_ratio * predicted;
    const bool confirmed = last_was_wild_ || overlap(suspect_, indices);
    last_was_wild_ = is_wild;
    if (is_wild) suspect_ = indices;
    if (!is_wild && overlap(suspect_, indices)) suspect_ = {};
    return !is_wild || confirmed;
  }

 private:
  range suspect_;
  bool last_was_wild_ = false;
};

}  // namespace yoke::detail

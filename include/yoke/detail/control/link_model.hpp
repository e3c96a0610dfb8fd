#pragma once

#include <yoke/detail/control/cost_line.hpp>
#include <yoke/detail/tuning/estimation.hpp>

#include <algorithm>

namespace yoke::detail {

/// How long copies take over one link, in one direction.
///
/// A scalar or a halo takes little but the link's latency. A rate worked out from those alone would be so low that no
/// large copy was ever tried, so the rate is borrowed until a copy has been long enough to show it.
class link_model {
 public:
  void observe(double bytes, double seconds) {
    // A copy's time includes its wait for the copy engine, which can be a thousand times its own.
    if (has_rate_) {
      seconds =
          std::min(seconds, std::max(tuning::link::largest_step * line_(bytes), tuning::link::rate_showing_seconds));
    }
    if (!has_rate_ && bytes < tuning::link::rate_showing_bytes)
      seconds = std::min(seconds, tuning::link::rate_showing_seconds);
    line_.observe(bytes, seconds);
    longest_ = std::max(longest_, seconds);
    has_rate_ = has_rate_ || seconds > tuning::link::rate_showing_seconds || bytes >= tuning::link::enough_bytes;
  }

  [[nodiscard]] bool has_rate() const { return has_rate_; }
  [[nodiscard]] double fixed() const { return line_.fixed(); }

  /// Going by the copies so far, of which there is one.
  [[nodiscard]] double bytes_to_show_rate() const { return tuning::link::rate_showing_seconds / line_.rate(); }

  /// For so many bytes. `alike` is the link that is likeliest to have the same rate.
  [[nodiscard]] double seconds(double bytes, const link_model& alike) const {
    if (has_rate()) return line_(bytes);
    const double borrowed = alike.has_rate() ? alike.line_(bytes) : bytes / tuning::link::guessed_bytes_per_second;
    return line_.known() ? std::min(line_(bytes), longest_ + borrowed) : borrowed;
  }

 private:
  cost_line line_;
  double longest_ = 0;
  bool has_rate_ = false;
};

}  // namespace yoke::detail

#pragma once

#include <yoke/detail/tuning/balancing.hpp>

#include <algorithm>
#include <cstdint>

namespace yoke::detail {

/// Says when a device without a share should be tried again. A trial is two steps, since in
/// the first the device may have to fetch the whole data set again.
class idle_watch {
 public:
  enum class state : std::uint8_t { working, idle, cold, warm };

  [[nodiscard]] bool wants_trial(double seconds_each) const {
    return state_ == state::cold || (state_ == state::idle && credit_ >= 2 * seconds_each);
  }

  void sat_out(double step_seconds) {
    state_ = state::idle;
    credit_ += tuning::time_for_probes * step_seconds;
  }

  /// Returns what the device was in that step.
  state worked(double seconds) {
    if (state_ == state::idle || state_ == state::cold) {
      credit_ = std::min(credit_ - seconds, seconds);
      return state_ = state_ == state::idle ? state::cold : state::warm;
    }
    return state_ = state::working;
  }

 private:
  state state_ = state::working;
  double credit_ = 0;
};

}  // namespace yoke::detail

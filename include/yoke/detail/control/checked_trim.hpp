#pragma once

#include <yoke/detail/control/ewma.hpp>
#include <yoke/detail/control/imbalance_trim.hpp>
#include <yoke/detail/tuning/balancing.hpp>

#include <algorithm>
#include <cstddef>
#include <optional>
#include <span>
#include <utility>

namespace yoke::detail {

/// An imbalance_trim that has to earn its steps. Workers that wait for each other's rows never finish together, and a
/// PID would chase that for ever. So a step that leaves the epoch no shorter is taken back, and is the last.
class checked_trim {
 public:
  explicit checked_trim(std::size_t workers) : trim_(workers), before_(workers) {}

  [[nodiscard]] double factor(std::size_t worker) const { return trim_.factor(worker); }

  /// As imbalance_trim's.
  bool observe(std::span<const double> finish, double noise, std::span<const double> predicted) {
    if (has_given_up_) return false;
    seconds_.observe(std::ranges::max(finish));
    if (seconds_before_ && seconds_.count() >= tuning::trim::fewest_epochs) {
      has_given_up_ = seconds_.mean() >= *seconds_before_;
      seconds_before_.reset();
      if (has_given_up_) trim_.restore(before_);
      if (has_given_up_) return true;
    }
    const imbalance_trim before = trim_;
    if (seconds_before_ || !trim_.observe(finish, noise, predicted)) return false;
    before_ = before;
    is_step_pending_ = true;
    return true;
  }

  /// After each plan. A step that moves nothing is taken back, or the PID would wind up.
  void note_plan(bool has_moved) {
    if (std::exchange(is_step_pending_, false)) {
      if (has_moved) seconds_before_ = seconds_.mean();
      if (!has_moved) trim_.restore(before_);
    }
    if (!has_moved) return;
    trim_.forget_errors();
    seconds_.clear();
  }

  /// The workers' speeds have changed.
  void reset() {
    trim_.reset();
    seconds_.clear();
    seconds_before_.reset();
    has_given_up_ = is_step_pending_ = false;
  }

 private:
  imbalance_trim trim_;
  imbalance_trim before_;                   // Its last step.
  ewma seconds_{tuning::trim::error_gain};  // Of the epochs since the shares moved.
  std::optional<double> seconds_before_;    // While a step is being judged.
  bool is_step_pending_ = false;
  bool has_given_up_ = false;
};

}  // namespace yoke::detail

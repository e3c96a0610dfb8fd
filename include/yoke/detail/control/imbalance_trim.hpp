#pragma once

#include <yoke/detail/control/ewma.hpp>
#include <yoke/detail/control/pid.hpp>
#include <yoke/detail/tuning/balancing.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <span>
#include <vector>

namespace yoke::detail {

/// Corrects the shares for whatever the models miss. A PID on the logarithm of each share sleeps until the workers'
/// finishing times have differed for several epochs by more than their noise.
class imbalance_trim {
 public:
  explicit imbalance_trim(std::size_t workers = 0) : workers_(workers) {}

  /// The factor on a worker's share.
  [[nodiscard]] double factor(std::size_t worker) const { return workers_[worker].factor; }

  /// `finish` is zero for workers without a share, and `noise` is how much their speeds vary between epochs.
  /// `predicted` is what the models expected of `finish`, if known. Returns whether the factors have changed.
  bool observe(std::span<const double> finish, double noise, std::span<const double> predicted = {}) {
    const auto expected = [&](std::size_t worker) { return predicted.empty() ? 0 : predicted[worker]; };
    double total = 0;
    double predicted_total = 0;
    double busy = 0;
    for (std::size_t i = 0; i < workers_.size(); ++i) {
      if (finish[i] <= 0) continue;
      total += finish[i];
      predicted_total += expected(i);
      ++busy;
    }
    bool lasting = false;
    for (std::size_t i = 0; i < workers_.size(); ++i) {
      if (finish[i] <= 0) continue;
      ewma& error = workers_[i].error;
      const double predicted_error = expected(i) > 0 ? std::log(predicted_total / busy / expected(i)) : 0;
      error.observe(unexplained(std::log(total / busy / finish[i]), predicted_error));
      const double chance = std::max(error.standard_error(), noise / 2);
      lasting = lasting || (error.count() >= tuning::trim::fewest_epochs &&
                            std::abs(error.mean()) > tuning::trim::dead_band + tuning::trim::chance_margin * chance);
    }
    if (!lasting) return false;
    for (channel& each : workers_) {
      if (each.error.count() > 0) each.factor = std::exp(each.control.step(each.error.mean()));
    }
    forget_errors();
    return true;
  }

  /// The shares have moved, so what was seen no longer applies.
  void forget_errors() {
    for (channel& each : workers_) each.error.clear();
  }

  void restore(const imbalance_trim& earlier) {
    *this = earlier;
    forget_errors();
  }

  void reset() { std::ranges::fill(workers_, channel{}); }

 private:
  struct channel {
    ewma error{tuning::trim::error_gain, tuning::trim::prior_noise};
    pid control;
    double factor = 1;
  };

  /// The next split removes an imbalance that the models predict, so trimming it as well would overshoot. Workers that
  /// wait for each other show less than is predicted, which is no error of the opposite sign.
  static double unexplained(double seen, double predicted) {
    return seen - std::clamp(predicted, std::min(seen, 0.0), std::max(seen, 0.0));
  }

  std::vector<channel> workers_;
};

}  // namespace yoke::detail

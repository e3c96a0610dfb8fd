#pragma once

#include <yoke/detail/tuning/estimation.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>

namespace yoke::detail {

/// An exponentially weighted mean and variance. It starts as a plain average, so the first sample is not favoured.
class ewma {
 public:
  /// `prior_deviation` stands in for the spread until there are samples to measure it.
  explicit ewma(double least_gain, double prior_deviation = 0)
      : least_gain_(least_gain), variance_(prior_deviation * prior_deviation) {}

  [[nodiscard]] std::size_t count() const { return count_; }
  [[nodiscard]] double mean() const { return mean_; }
  [[nodiscard]] double deviation() const { return std::sqrt(variance_); }
  /// Of the mean.
  [[nodiscard]] double standard_error() const {
    return std::sqrt(variance_ * std::max(1 / samples(), least_gain_ / 2));
  }

  void observe(double value) {
    if (count_ > 0) observe_spread(value - mean_);
    ++count_;
    mean_ += std::max(1 / samples(), least_gain_) * (value - mean_);
  }

  /// Lets a sample widen or narrow the spread without moving the mean.
  void observe_spread(double difference) { variance_ += tuning::variance_gain * (difference * difference - variance_); }

  /// Forgets the level and keeps the spread.
  void restart(double value) {
    mean_ = value;
    count_ = 1;
  }

  /// Takes up where another left off.
  void resume(double mean, double deviation, std::size_t count) {
    mean_ = mean;
    variance_ = deviation * deviation;
    count_ = count;
  }

  void clear() { count_ = 0; }
  void shift(double by) { mean_ += by; }

 private:
  [[nodiscard]] double samples() const { return static_cast<double>(std::max<std::size_t>(count_, 1)); }

  double least_gain_;
  double variance_;
  double mean_ = 0;
  std::size_t count_ = 0;
};

}  // namespace yoke::detail

#pragma once

#include <yoke/detail/control/ewma.hpp>
#include <yoke/detail/tuning/estimation.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>

namespace yoke::detail {

enum class verdict : std::uint8_t {
  steady,
  excursion,  ///< Far from the history, once. The level stays, and stealing copes.
  shift,      ///< Far from it twice running, or the first sample. The level jumps.
};

/// Follows a positive level, such as a time per index, and judges each sample by its z-score against that level's own
/// history. It works in logarithms, where twice as slow and twice as fast are equally far.
class change_detector {
 public:
  [[nodiscard]] bool known() const { return history_.count() > 0; }
  [[nodiscard]] double level() const { return level_; }
  /// As fractions of the level.
  [[nodiscard]] double noise() const { return history_.deviation(); }
  [[nodiscard]] double uncertainty() const { return history_.standard_error(); }

  [[nodiscard]] bool calm() const {
    return history_.count() >= tuning::change_detector::lasting_samples && last_excursion_ == 0 &&
           noise() < tuning::change_detector::least_noise;
  }

  verdict observe(double value) {
    if (!known()) return restart(value);
    const double difference = std::log(value) - history_.mean();
    const double limit =
        tuning::change_detector::z_limit * std::max(history_.deviation(), tuning::change_detector::least_noise);
    if (std::abs(difference) <= limit) return smooth(value);

    // Caches and clocks warm up, so a lone first sample gives way at once to a faster one.
    const bool was_cold = history_.count() == 1 && difference < 0;
    if (was_cold || difference * last_excursion_ > 0) {
      // A level that does not last is noise, and should come to count as that.
      if (history_.count() < tuning::change_detector::lasting_samples && !was_cold)
        history_.observe_spread(std::min(std::abs(difference), tuning::change_detector::largest_false_shift));
      return restart(value);
    }
    last_excursion_ = difference;
    history_.observe_spread(limit / 2);  // So that noise which keeps crossing the limit comes to count as noise.
    return verdict::excursion;
  }

  /// Takes the sample in without judging it.
  verdict smooth(double value) {
    if (!known()) return restart(value);
    history_.observe(std::log(value));
    return settle(verdict::steady);
  }

  verdict restart(double value) {
    history_.restart(std::log(value));
    return settle(verdict::shift);
  }

  /// The unit has changed.
  void scale(double factor) {
    if (!known()) return;
    history_.shift(std::log(factor));
    level_ *= factor;
  }

 private:
  verdict settle(verdict result) {
    last_excursion_ = 0;
    level_ = std::exp(history_.mean());
    return result;
  }

  ewma history_{tuning::change_detector::level_gain, tuning::change_detector::prior_noise};
  double level_ = 0;
  double last_excursion_ = 0;
};

}  // namespace yoke::detail

#pragma once

#include <yoke/detail/control/ewma.hpp>
#include <yoke/detail/tuning/estimation.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

namespace yoke::detail {

/// Finds how many streams give the most throughput. It doubles while that pays, then tries one more and one fewer,
/// and rests for longer after each round. A trial must beat the samples on both sides of it, so a step in
/// the cost of the work does not pass for a gain.
class stream_tuner {
 public:
  explicit stream_tuner(std::size_t most = 1) : most_(most) { begin(step::doubling); }

  /// Starts from a count that was found before.
  void assume(std::size_t streams) {
    streams_ = std::clamp<std::size_t>(streams, 1, most_);
    rest_ = tuning::streams::first_rest;
    begin(step::resting);
  }

  [[nodiscard]] std::size_t streams() const { return streams_; }
  /// How much consecutive samples differ, as a fraction.
  [[nodiscard]] double noise() const { return noise_.deviation(); }
  [[nodiscard]] bool searching() const { return step_ != step::resting; }

  /// The count to try next, when a trial is due. Call start_trial() if it is made.
  [[nodiscard]] std::optional<std::size_t> due_trial() const {
    return searching() && baseline_ > 0 && !trial_pending_ ? std::optional(candidate()) : std::nullopt;
  }
  void start_trial() { trial_pending_ = true; }
  void drop_trial() { trial_pending_ = false; }

  /// A trial's result, as time per unit of work. It is judged at the next observe().
  void observe_trial(double rate) {
    trial_rate_ = rate;
    trial_pending_ = searching();
  }

  /// A sample at the current count. When that changes, returns the factor by which the time per unit of work does.
  std::optional<double> observe(double rate) {
    const double before = std::exchange(baseline_, rate);
    if (before > 0) {
      noise_.observe_spread(
          std::clamp(std::log(rate / before), -tuning::streams::largest_noise, tuning::streams::largest_noise));
    }
    if (!searching() && most_ > 1 && ++rested_ >= rest_) begin(step::one_more);
    const double trial = std::exchange(trial_rate_, 0);
    if (trial <= 0 || !std::exchange(trial_pending_, false)) return std::nullopt;
    // When its two sides disagree, the trial was on unknown ground.
    if (std::abs(std::log(rate / before)) >
            tuning::streams::uneven_sides + tuning::streams::uneven_deviations * noise_.deviation() &&
        ++discarded_ % tuning::streams::most_trials != 0)
      return std::nullopt;
    return judge(std::log(std::min(before, rate) / trial) + tuning::streams::best_of_two_bias * noise_.deviation());
  }

  /// The device has changed, so the best count may have.
  void wake() {
    rest_ = tuning::streams::first_rest;
    if (!searching()) begin(step::one_more);
  }

 private:
  enum class step : std::uint8_t { doubling, one_more, one_fewer, resting };

  std::optional<double> judge(double log_gain) {
    gain_sum_ += log_gain;
    const auto trials = static_cast<double>(++trials_);
    const double gain = gain_sum_ / trials;
    const double margin = gain - needed_gain();
    if (std::abs(margin) < tuning::streams::decisive_errors * noise_.deviation() / std::sqrt(trials) &&
        trials_ < tuning::streams::most_trials)
      return std::nullopt;
    if (margin < 0) {
      begin(static_cast<step>(static_cast<int>(step_) + 1));
      return std::nullopt;
    }
    // No gain can beat the ratio of the counts.
    const double factor = std::exp(-std::clamp(gain, -tuning::streams::largest_loss, std::abs(ideal_gain())));
    streams_ = candidate();
    baseline_ = 0;
    rest_ = tuning::streams::first_rest;
    begin(step_);
    return factor;
  }

  [[nodiscard]] double ideal_gain() const {
    return std::log(static_cast<double>(candidate()) / static_cast<double>(streams_));
  }

  [[nodiscard]] std::size_t candidate() const {
    if (step_ == step::doubling) return std::min(2 * streams_, most_);
    return step_ == step::one_more ? std::min(streams_ + 1, most_) : std::max<std::size_t>(streams_ - 1, 1);
  }

  [[nodiscard]] double needed_gain() const {
    const double ideal = ideal_gain();
    if (step_ == step::doubling) return tuning::streams::needed_for_doubling * ideal;
    if (step_ == step::one_more)
      return std::min(tuning::streams::needed_for_one_more * ideal, tuning::streams::enough_for_one_more);
    return std::max(tuning::streams::allowed_for_one_fewer * ideal, -tuning::streams::most_loss_for_one_fewer);
  }

  void begin(step next) {
    step_ = next;
    while (searching() && candidate() == streams_) step_ = static_cast<step>(static_cast<int>(step_) + 1);
    trials_ = rested_ = 0;
    gain_sum_ = 0;
    if (!searching()) rest_ = std::min(tuning::streams::rest_growth * rest_, tuning::streams::longest_rest);
  }

  std::size_t most_;
  std::size_t streams_ = 1;
  step step_ = step::resting;
  bool trial_pending_ = false;
  double baseline_ = 0;
  double trial_rate_ = 0;
  std::size_t discarded_ = 0;
  ewma noise_{0, tuning::streams::prior_noise};
  double gain_sum_ = 0;
  std::size_t trials_ = 0;
  std::size_t rested_ = 0;
  std::size_t rest_ = tuning::streams::first_rest;
};

}  // namespace yoke::detail

#pragma once

#include <yoke/control/ewma.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>

namespace yoke::detail {

/// Finds how many streams give the most throughput. It doubles while that pays, then tries one more and one fewer,
/// and rests for longer after each round. A trial is compared with the sample just before it, so drift cancels.
class stream_tuner {
 public:
  explicit stream_tuner(std::size_t most = 1) : most_(most) { begin(step::doubling); }

  /// Starts from a count that was found before.
  void assume(std::size_t streams) {
    streams_ = std::clamp<std::size_t>(streams, 1, most_);
    rest_ = first_rest;
    begin(step::resting);
  }

  [[nodiscard]] std::size_t streams() const { return streams_; }
  [[nodiscard]] bool searching() const { return step_ != step::resting; }

  /// The count to try next, when a trial is due. Call start_trial() if it is made.
  [[nodiscard]] std::optional<std::size_t> due_trial() const {
    return searching() && baseline_ > 0 && !trial_pending_ ? std::optional(candidate()) : std::nullopt;
  }
  void start_trial() { trial_pending_ = true; }
  void drop_trial() { trial_pending_ = false; }

  /// A sample at the current count, as time per unit of work.
  void observe(double rate) {
    if (baseline_ > 0) noise_.observe_spread(std::clamp(std::log(rate / baseline_), -0.3, 0.3));
    baseline_ = rate;
    if (!searching() && most_ > 1 && ++rested_ >= rest_) begin(step::one_more);
  }

  /// A trial's result. When the count changes, returns the factor by which the time per unit of work does.
  std::optional<double> observe_trial(double rate) {
    trial_pending_ = false;
    if (!searching() || baseline_ <= 0) return std::nullopt;
    gain_sum_ += std::log(baseline_ / rate);
    const auto trials = static_cast<double>(++trials_);
    const double gain = gain_sum_ / trials;
    const double margin = gain - needed_gain();
    if (std::abs(margin) < 1.5 * noise_.deviation() / std::sqrt(trials) && trials_ < most_trials) return std::nullopt;
    if (margin < 0) {
      begin(static_cast<step>(static_cast<int>(step_) + 1));
      return std::nullopt;
    }
    streams_ = candidate();
    baseline_ = rate;
    rest_ = first_rest;
    begin(step_);
    return std::exp(-gain);
  }

  /// The device has changed, so the best count may have.
  void wake() {
    rest_ = first_rest;
    if (!searching()) begin(step::one_more);
  }

 private:
  enum class step : std::uint8_t { doubling, one_more, one_fewer, resting };

  static constexpr std::size_t most_trials = 6;
  static constexpr std::size_t first_rest = 16;
  static constexpr std::size_t longest_rest = 16384;

  [[nodiscard]] std::size_t candidate() const {
    if (step_ == step::doubling) return std::min(2 * streams_, most_);
    return step_ == step::one_more ? std::min(streams_ + 1, most_) : std::max<std::size_t>(streams_ - 1, 1);
  }

  /// A stream that is needed adds 1/streams to the throughput, and one that is not adds nothing.
  [[nodiscard]] double needed_gain() const {
    const double ideal = std::log(static_cast<double>(candidate()) / static_cast<double>(streams_));
    if (step_ == step::doubling) return 0.6 * ideal;
    return step_ == step::one_more ? std::min(0.4 * ideal, 0.12) : std::max(0.15 * ideal, -0.04);
  }

  void begin(step next) {
    step_ = next;
    while (searching() && candidate() == streams_) step_ = static_cast<step>(static_cast<int>(step_) + 1);
    trials_ = rested_ = 0;
    gain_sum_ = 0;
    if (!searching()) rest_ = std::min(4 * rest_, longest_rest);
  }

  std::size_t most_;
  std::size_t streams_ = 1;
  step step_ = step::resting;
  bool trial_pending_ = false;
  double baseline_ = 0;
  ewma noise_{0, 0.05};
  double gain_sum_ = 0;
  std::size_t trials_ = 0;
  std::size_t rested_ = 0;
  std::size_t rest_ = first_rest;
};

}  // namespace yoke::detail

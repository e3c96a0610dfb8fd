#pragma once

#include <yoke/detail/tuning/replay.hpp>

#include <algorithm>
#include <array>
#include <cstddef>

namespace yoke::detail {

/// Decides, from the times of passes alone, whether the next are replayed, how many at once, and which are sampled.
/// Replay lasts only while it is measured to be no slower than the dynamic path.
class replay_governor {
 public:
  /// If it `ignores_times`, replay begins after the settling passes and never loses.
  explicit replay_governor(bool ignores_times = false) : ignores_times_(ignores_times) {}

  [[nodiscard]] bool is_due() const { return wait_ == 0; }
  /// Replay has not lost, so dynamic passes are the exception.
  [[nodiscard]] bool is_expected() const {
    return next_wait_ == tuning::replay::settling_passes && dynamic_streak_ < tuning::replay::longest_settling;
  }

  /// The median of the last few.
  [[nodiscard]] double dynamic_seconds() const {
    const auto [a, b, c] = dynamic_;
    return std::max(std::min(a, b), std::min(std::max(a, b), c));
  }

  /// What a replayed pass is likely to take.
  [[nodiscard]] double pass_seconds() const { return windows_ > 0 ? sampled_seconds_ : dynamic_seconds(); }

  /// The least that a pass has taken since the last dynamic one. Timers lengthen those that are sampled.
  [[nodiscard]] double shortest_pass_seconds() const { return windows_ > 0 ? shortest_seconds_ : dynamic_seconds(); }

  /// The last window was slower than the dynamic path.
  [[nodiscard]] bool is_losing() const { return losses_ > 0; }

  /// `explored`: the pass has tried something out, so the placement may not be final.
  void observe_dynamic(double seconds, bool explored) {
    if (dynamic_passes_ < 2) dynamic_.fill(seconds);  // The first is cold, and soon forgotten.
    dynamic_[dynamic_passes_++ % dynamic_.size()] = seconds;
    ++dynamic_streak_;
    wait_ = std::max(wait_ - std::min<std::size_t>(wait_, 1),
                     explored && !ignores_times_ ? tuning::replay::passes_after_exploring : 0);
    windows_ = losses_ = 0;
    replayed_seconds_ = 0;
    sample_closely();
  }

  /// The most that the next window may have.
  [[nodiscard]] std::size_t window_passes() const {
    const double fitting = std::clamp(tuning::replay::window_seconds / std::max(pass_seconds(), shortest_pass), 1.0,
                                      static_cast<double>(tuning::replay::most_window_passes));
    return std::min(static_cast<std::size_t>(fitting), until_sample_);
  }

  /// Whether a window of that many passes ends in a sample.
  [[nodiscard]] bool samples(std::size_t passes) const { return passes >= until_sample_; }

  /// `has_rivals`: the dynamic path might place the work otherwise.
  void observe_window(std::size_t passes, double seconds, bool has_rivals) {
    const double each = seconds / static_cast<double>(passes);
    shortest_seconds_ = windows_ > 0 ? std::min(shortest_seconds_, each) : each;
    ++windows_;
    dynamic_streak_ = 0;
    samples(passes) ? note_sample(each) : watch_for_drift(passes, each);
    if (ignores_times_) return;
    losses_ = windows_ > tuning::replay::unjudged_windows && each > tuning::replay::losing_ratio * dynamic_seconds()
                  ? losses_ + 1
                  : 0;
    const double loss = each / std::max(dynamic_seconds(), shortest_pass) - 1;
    least_loss_ = losses_ > 1 ? std::min(least_loss_, loss) : loss;
    replayed_seconds_ += seconds;
    if (windows_ == tuning::replay::short_stint) next_wait_ = tuning::replay::settling_passes;
    if (losses_ == tuning::replay::losing_windows) {
      give_up();
      if (windows_ < tuning::replay::short_stint) wait_to_repay(least_loss_ * replayed_seconds_ / each);
    } else if (has_rivals && replayed_seconds_ > refresh_ * dynamic_seconds()) {
      refresh_ = std::min(2 * refresh_, tuning::replay::longest_refresh);
      wait_ = 1;
    }
  }

  /// The split has moved before a dynamic pass, which is then as cold as the first.
  void forget_dynamic() { dynamic_passes_ = 0; }

  /// The split has moved, so the next windows pay for that, and show whether it was right. `before` and `after` are the
  /// forecasts of a replayed pass. A dynamic path that has beaten the one is taken to gain as much.
  void note_move(double before, double after) {
    if (dynamic_seconds() < before && after < before) {
      for (double& each : dynamic_) each *= after / before;
    }
    losses_ = 0;
    sample_closely();
  }

  void wait_for_a_dynamic_pass() { wait_ = std::max<std::size_t>(wait_, 1); }

  void give_up() {
    if (windows_ < tuning::replay::short_stint)
      next_wait_ = std::min(next_wait_ * tuning::replay::wait_growth, tuning::replay::longest_wait);
    wait_ = next_wait_;
  }

 private:
  static constexpr double shortest_pass = 1e-9;

  void wait_to_repay(double lost_passes) {
    const double passes = std::min(lost_passes / tuning::replay::time_for_tries, double{tuning::replay::longest_wait});
    wait_ = std::max(wait_, static_cast<std::size_t>(passes));
  }

  void sample_closely() {
    close_samples_ = tuning::replay::close_samples;
    gap_ = until_sample_ = 1;
    strays_ = 0;
  }

  void note_sample(double seconds) {
    sampled_seconds_ = std::max(seconds, shortest_pass);
    strays_ = 0;
    const double longest = std::max(tuning::replay::longest_sample_gap / sampled_seconds_, 1.0);
    close_samples_ -= std::min<std::size_t>(close_samples_, 1);
    if (close_samples_ == 0) gap_ = std::min(2 * gap_, static_cast<std::size_t>(longest));
    until_sample_ = gap_;
  }

  void watch_for_drift(std::size_t passes, double seconds) {
    until_sample_ -= passes;
    const double ratio = seconds / sampled_seconds_;
    strays_ = ratio > tuning::replay::drift_ratio || ratio * tuning::replay::drift_ratio < 1 ? strays_ + 1 : 0;
    if (strays_ == 2) sample_closely();
  }

  bool ignores_times_;
  std::array<double, 3> dynamic_{};
  std::size_t dynamic_passes_ = 0;
  std::size_t dynamic_streak_ = 0;
  std::size_t wait_ = tuning::replay::settling_passes;  // Dynamic passes until replay.
  std::size_t next_wait_ = tuning::replay::settling_passes;
  double refresh_ = tuning::replay::first_refresh;

  // Since the last dynamic pass.
  std::size_t windows_ = 0;
  std::size_t losses_ = 0;
  double least_loss_ = 0;  // Of those windows, as a part of a dynamic pass.
  double replayed_seconds_ = 0;
  double shortest_seconds_ = 0;  // Of a pass.

  double sampled_seconds_ = 0;
  std::size_t strays_ = 0;
  std::size_t close_samples_ = tuning::replay::close_samples;
  std::size_t gap_ = 1;  // In passes, as is the next.
  std::size_t until_sample_ = 1;
};

}  // namespace yoke::detail

#pragma once

#include <yoke/detail/tuning/estimation.hpp>
#include <yoke/detail/util/finite.hpp>

#include <algorithm>
#include <cmath>
#include <utility>

namespace yoke::detail {

/// Fits time = fixed + rate x work through two points: the smallest sample, and the mean of the recent large ones.
class cost_line {
 public:
  [[nodiscard]] bool known() const { return count_ > 0; }
  /// Whether the samples have differed enough in size to tell the fixed cost from the rate.
  [[nodiscard]] bool separated() const { return separated_; }
  [[nodiscard]] double fixed() const { return fixed_; }
  /// The most that its first small samples of one size have differed by.
  [[nodiscard]] double jitter() const { return jitter_; }
  [[nodiscard]] double rate() const { return known() ? net(seconds_, count_) / work_ : 0; }
  /// Of the recent large samples.
  [[nodiscard]] double mean_work() const { return work_ / count_; }
  [[nodiscard]] double mean_seconds() const { return seconds_ / count_; }
  [[nodiscard]] double operator()(double work) const { return fixed_ + rate() * work; }

  /// What is left of the time of some samples without their fixed cost. Never nothing: that would be infinite speed.
  [[nodiscard]] double net(double seconds, double samples = 1) const {
    return std::max(seconds - samples * fixed_, tuning::cost_line::least_net_part * seconds);
  }

  /// Seconds for a unit of work, over some samples. If they are nearly all fixed cost, net() is only a bound, which
  /// overstates the rate of small ones. The line's rate then caps the result.
  [[nodiscard]] double rate_of(double work, double seconds, double samples) const {
    const double own = net(seconds, samples) / work;
    const bool is_bound = seconds - samples * fixed_ < tuning::cost_line::least_net_part * seconds;
    return is_bound && known() ? std::min(own, rate()) : own;
  }

  void observe(double work, double seconds) {
    if (work <= 0) return;
    least_seconds_ = std::min(least_seconds_, seconds);
    if (work < small_work_ / 2 || (work <= small_work_ && seconds < small_seconds_)) {
      small_work_ = work;
      small_seconds_ = seconds;
      most_fixed_ = forever;
    }
    const bool is_small = seconds < tuning::cost_line::mostly_work * least_seconds_;
    if (is_small && is_forever(most_fixed_)) seconds = without_stalls(work, seconds);
    const bool says_little_of_rate = work < work_ / tuning::cost_line::small_sample_ratio && is_small;
    if (!says_little_of_rate) {
      const double kept = work_ / (work_ + work);  // A large sample displaces more of the past than a small one.
      work_ = work_ * kept + work;
      seconds_ = seconds_ * kept + seconds;
      count_ = count_ * kept + 1;
    }
    fit_fixed();
  }

  /// From here on, faster work cannot raise the fixed cost much: the smallest sample would not take as long again.
  void settle() {
    if (separated_ && is_forever(most_fixed_)) settle_at(fixed_);
  }
  void settle_at(double fixed_seconds) { most_fixed_ = tuning::cost_line::most_fixed_growth * fixed_seconds; }

  /// The work now goes `factor` times as slowly.
  void scale_rate(double factor) { seconds_ = count_ * fixed_ + net(seconds_, count_) * factor; }

 private:
  /// A young line rests on a few small samples, and noise only adds time. So of two equal ones the shorter counts, and
  /// one that is far below the line replaces it.
  double without_stalls(double work, double seconds) {
    if (known() && tuning::cost_line::mostly_work * seconds < (*this)(work)) work_ = seconds_ = count_ = 0;
    const bool is_equal = std::exchange(last_work_, work) == work;
    if (is_equal) jitter_ = std::max(jitter_, std::abs(seconds - last_seconds_));
    last_seconds_ = is_equal ? std::min(seconds, last_seconds_) : seconds;
    return last_seconds_;
  }

  void fit_fixed() {
    if (mean_work() >= 2 * small_work_) {
      separated_ = true;
      const double slope = std::max(0.0, (mean_seconds() - small_seconds_) / (mean_work() - small_work_));
      fixed_ = std::max(0.0, small_seconds_ - slope * small_work_);
    }
    fixed_ = std::min({fixed_, least_seconds_, most_fixed_});
  }

  bool separated_ = false;
  double fixed_ = 0;
  double most_fixed_ = forever;  // Until there is a new smallest sample.
  double small_work_ = forever;
  double small_seconds_ = forever;
  double least_seconds_ = forever;
  double jitter_ = 0;
  double last_work_ = 0;
  double last_seconds_ = 0;
  double work_ = 0;  // This and the next two are sums that fade.
  double seconds_ = 0;
  double count_ = 0;
};

}  // namespace yoke::detail

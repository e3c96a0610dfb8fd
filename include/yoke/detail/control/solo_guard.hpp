#pragma once

#include <yoke/detail/tuning/balancing.hpp>
#include <yoke/detail/util/finite.hpp>

#include <algorithm>
#include <cstddef>

namespace yoke::detail {

/// Keeps a job from running slower on several workers than on the best one alone. Sharing has costs that no model
/// holds, such as wake-ups and halos, so this goes by the times that were measured.
class solo_guard {
 public:
  [[nodiscard]] bool solo() const { return solo_; }

  /// Takes an epoch's time, and the best worker's predicted time alone. Returns whether solo() has changed.
  bool observe(double seconds, double predicted_alone) {
    best_ = std::min(best_, seconds);
    if (++seen_ < tuning::solo_guard::window_epochs) return false;
    const double measured = best_;
    restart_window();
    if (solo_) {
      // Conditions change, so sharing gets another try now and then.
      if (measured <= shared_seconds_ && ++solo_windows_ < patience_) return false;
      if (measured > shared_seconds_) optimism_ = std::max(optimism_, measured / predicted_alone);
      patience_ = std::min(patience_ * tuning::solo_guard::patience_growth, tuning::solo_guard::longest_patience);
    } else {
      if (predicted_alone * optimism_ >= tuning::solo_guard::needed_ratio * measured) return false;
      shared_seconds_ = measured;
      solo_windows_ = 0;
    }
    solo_ = !solo_;
    return true;
  }

  /// The workers have changed.
  void reset() { *this = {}; }

  void restart_window() {
    seen_ = 0;
    best_ = forever;
  }

 private:
  bool solo_ = false;
  std::size_t seen_ = 0;
  double best_ = forever;
  double shared_seconds_ = 0;
  double optimism_ = 1;  // How far the prediction has been seen to fall short.
  std::size_t solo_windows_ = 0;
  std::size_t patience_ = tuning::solo_guard::first_patience;
};

}  // namespace yoke::detail

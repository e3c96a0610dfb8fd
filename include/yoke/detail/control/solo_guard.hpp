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
  /// A sample stands for several `epochs`.
  bool observe(double seconds, double predicted_alone, std::size_t epochs = 1) {
    solo_epochs_ += epochs;
    best_ = std::min(best_, seconds);
    if (++seen_ < tuning::solo_guard::window_epochs) return false;
    const double measured = best_;
    restart_window();
    if (solo_) {
      // Conditions change, so sharing gets another try now and then.
      if (measured <= shared_seconds_ && !is_time_to_share(measured)) return false;
      if (measured > shared_seconds_) optimism_ = std::max(optimism_, measured / predicted_alone);
      patience_ = std::min(patience_ * tuning::solo_guard::patience_growth, tuning::solo_guard::longest_patience);
    } else {
      if (predicted_alone * optimism_ >= tuning::solo_guard::needed_ratio * measured) return false;
      shared_seconds_ = measured;
      solo_epochs_ = 0;
    }
    solo_ = !solo_;
    return true;
  }

  /// What it takes to gather the job on one worker.
  void note_move(double seconds) { move_seconds_ = seconds; }

  /// The workers have changed.
  void reset() { *this = {}; }

  void restart_window() {
    seen_ = 0;
    best_ = forever;
  }

 private:
  /// A try costs a window of slower epochs, and a move each way.
  [[nodiscard]] bool is_time_to_share(double alone) const {
    const double cost = tuning::solo_guard::window_epochs * (shared_seconds_ - alone) + 2 * move_seconds_;
    return solo_epochs_ >= patience_ &&
           cost <= tuning::solo_guard::time_for_tries * static_cast<double>(solo_epochs_) * alone;
  }

  bool solo_ = false;
  std::size_t seen_ = 0;
  double best_ = forever;
  double shared_seconds_ = 0;
  double move_seconds_ = 0;
  double optimism_ = 1;  // How far the prediction has been seen to fall short.
  std::size_t solo_epochs_ = 0;
  std::size_t patience_ = tuning::solo_guard::first_patience;
};

}  // namespace yoke::detail

#pragma once

#include <yoke/detail/schedule/placement/placement.hpp>
#include <yoke/detail/tuning/placement.hpp>
#include <yoke/detail/tuning/replay.hpp>
#include <yoke/detail/util/finite.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

namespace yoke::detail {

/// How much longer arrangements have taken than was forecast. Sharing has costs that no model holds, such as wake-ups
/// on a busy host, so what was measured has the last word.
class forecast_errors {
 public:
  /// An epoch of the present placement, or the mean of a window of so many `passes`.
  void observe(double seconds, std::size_t passes = 1) {
    shortest_ = std::min(shortest_, seconds);
    ++samples_;
    passes_ += passes;
  }

  /// The devices have changed.
  void drop_samples() {
    shortest_ = forever;
    samples_ = passes_ = 0;
  }

  void note_move() {
    drop_samples();
    may_be_moving_ = true;
  }

  /// The shortest, once there are enough.
  [[nodiscard]] std::optional<double> measured(bool is_replayed) const {
    const std::size_t enough =
        is_replayed ? tuning::forecast_errors::replayed_samples : tuning::forecast_errors::dynamic_samples;
    const bool has_enough = samples_ >= enough || passes_ >= tuning::forecast_errors::enough_passes;
    return has_enough ? std::optional(shortest_) : std::nullopt;
  }

  /// That the samples cover.
  [[nodiscard]] std::size_t passes() const { return passes_; }

  /// Sets the samples beside their forecast. `now` is how long the graph has run, and `move` what getting here cost.
  void learn(const arrangement& present, const epoch_times& forecast, double move, bool is_replayed, double now) {
    namespace numbers = tuning::forecast_errors;
    const double error = shortest_ - forecast.steady;
    const auto passes_of_a_try =
        static_cast<double>(std::clamp(passes_, numbers::replayed_samples, tuning::replay::most_window_passes));
    drop_samples();
    // A move that seems to go on for longer is no move: rows are being evicted, and fetched again.
    if (forecast.move > numbers::negligible_move * forecast.steady && std::exchange(may_be_moving_, false)) return;
    if (forecast.waits == 0) {
      common_[is_replayed ? 1 : 0] = error;
      return;
    }
    std::erase_if(known_, [&](const entry& each) { return each.is_replayed == is_replayed && each.tried == present; });
    const double own = error - common(is_replayed);
    const double a_try = passes_of_a_try * own + 2 * move;
    known_.push_back({present, is_replayed, own, forecast.waits,
                      now + std::max(a_try / numbers::time_for_tries, numbers::fewest_epochs * forecast.steady)});
  }

  /// Conditions change, so what has lost gets another try now and then.
  void forget_old(double now) {
    std::erase_if(known_, [&](const entry& each) { return each.expires < now; });
  }

  /// To add to the forecast of an epoch.
  [[nodiscard]] double of(const arrangement& tried, const epoch_times& forecast, bool is_replayed) const {
    std::optional<double> error;
    for (const entry& each : known_) {
      if (each.is_replayed != is_replayed || forecast.waits == 0) continue;
      if (each.tried == tried) {
        error = each.error;
        break;
      }
      const double inherited = tuning::forecast_errors::inherited_part * each.error * forecast.waits / each.waits;
      error = std::max(error.value_or(inherited), inherited);
    }
    return std::max(common(is_replayed) + error.value_or(0), -forecast.steady / 2);
  }

 private:
  struct entry {
    arrangement tried;
    bool is_replayed;
    double error;
    double waits;
    double expires;
  };

  [[nodiscard]] double common(bool is_replayed) const { return common_[is_replayed ? 1 : 0]; }

  std::vector<entry> known_;
  std::array<double, 2> common_{};  // What one device alone has shown, dynamic and replayed.
  double shortest_ = forever;
  std::size_t samples_ = 0;
  std::size_t passes_ = 0;
  bool may_be_moving_ = true;
};

}  // namespace yoke::detail

#pragma once

#include <yoke/detail/control/cost_line.hpp>
#include <yoke/detail/train/device_pace.hpp>
#include <yoke/detail/tuning/training.hpp>

#include <algorithm>
#include <cstddef>
#include <span>
#include <utility>
#include <vector>

namespace yoke::detail {

/// A few steps in which each device gets parts of very different sizes. A steady split cannot tell a fixed cost from a
/// rate.
class cost_survey {
 public:
  explicit cost_survey(std::size_t devices) : timings_(devices) {}

  [[nodiscard]] bool over() const { return step_ == tuning::survey::steps; }
  /// The first step is an ordinary one. Then two halves of the devices take turns to have small parts.
  [[nodiscard]] bool shrinks(std::size_t device) const { return step_ > 0 && (step_ + device) % 2 == 1; }

  void observe(std::span<const std::size_t> samples, std::span<const double> seconds) {
    for (std::size_t device = 0; device < timings_.size(); ++device) {
      if (samples[device] > 0) timings_[device].push_back({samples[device], seconds[device]});
    }
    ++step_;
  }

  /// Noise only ever adds time, so the line goes through the best small timing and the best large one.
  void conclude(std::size_t device, device_pace& pace) const {
    const std::vector<timing>& seen = timings_[device];
    if (seen.empty()) return;
    const std::size_t largest = std::ranges::max(seen, {}, &timing::samples).samples;
    const timing small = std::ranges::min(seen, {}, &timing::seconds);
    const timing large = std::ranges::min(seen, {}, [&](const timing& each) {
      return std::pair(2 * each.samples < largest, each.seconds / static_cast<double>(each.samples));
    });
    const timing smallest =
        std::ranges::min(seen, {}, [](const timing& each) { return std::pair(each.samples, each.seconds); });
    // Where the size hardly matters, the quickest timing need not be of a small part.
    const timing low = tuning::survey::separating_ratio * small.samples <= large.samples ? small : smallest;
    cost_line line;
    for (const timing& each : {low, large}) line.observe(static_cast<double>(each.samples), each.seconds);
    pace.adopt(line, large.samples);
  }

 private:
  struct timing {
    std::size_t samples = 0;
    double seconds = 0;
  };

  std::vector<std::vector<timing>> timings_;
  std::size_t step_ = 0;
};

}  // namespace yoke::detail

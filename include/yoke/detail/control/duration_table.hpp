#pragma once

#include <yoke/detail/tuning/estimation.hpp>
#include <yoke/detail/tuning/streams.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace yoke::detail {

/// How long each unsplit task has taken on each device that has run it.
class duration_table {
 public:
  /// Rows that are a multiple of `period` apart are one.
  explicit duration_table(std::size_t devices, std::size_t period = SIZE_MAX) : period_(period), paces_(devices, 1.0) {}

  [[nodiscard]] std::size_t devices() const { return paces_.size(); }

  /// New rows are unknown.
  void resize(std::size_t rows) { cells_.resize(std::min(rows, period_) * devices()); }

  /// Zero when unknown.
  [[nodiscard]] double seconds(std::size_t row, std::size_t device) const {
    return cells_[position(row, device)].seconds * paces_[device];
  }

  /// From earlier knowledge. The first sample replaces it.
  void assume(std::size_t row, std::size_t device, double seconds) {
    cells_[position(row, device)] = {static_cast<float>(seconds / paces_[device])};
  }

  /// From a namesake that ran beside it. It only moves what was assumed, since namesakes may differ.
  void advise(std::size_t row, std::size_t device, double advised) {
    if (is_measured(row, device)) return;
    const double assumed = seconds(row, device);
    assume(row, device, assumed > 0 ? std::lerp(assumed, advised, tuning::jobs::weight_of_a_job) : advised);
  }

  [[nodiscard]] bool is_measured(std::size_t row, std::size_t device) const {
    return cells_[position(row, device)].count > 0;
  }

  /// It counts from the next call of learn().
  void record(std::size_t row, std::size_t device, double seconds) {
    constexpr std::size_t most_waiting = 1U << 16U;  // A loop can run any number of tasks in one epoch.
    samples_.push_back({position(row, device), device, seconds});
    if (samples_.size() == most_waiting) learn();
  }

  void learn() {
    for (std::size_t device = 0; device < devices(); ++device) learn_pace(device);
    for (const sample& each : samples_)
      cells_[each.cell].observe(static_cast<float>(each.seconds / paces_[each.device]));
    samples_.clear();
  }

 private:
  struct cell {
    float seconds = 0;
    std::uint8_t count = 0;
    std::int8_t strayed = 0;  // The sign of the last sample's error, if that was far off.

    void observe(float value) {
      using tuning::durations::far_ratio;
      const auto side =
          static_cast<std::int8_t>((value > far_ratio * seconds ? 1 : 0) - (far_ratio * value < seconds ? 1 : 0));
      // A far sample needs a second one, unless the only one before it was slower, and so perhaps cold.
      if (count == 0 || (side != 0 && side == strayed) || (side < 0 && count == 1)) {
        *this = {value, 1};
        return;
      }
      strayed = side;
      if (side != 0) return;
      if (count < tuning::durations::longest_memory) ++count;
      seconds += (value - seconds) / static_cast<float>(count);
    }
  };

  struct sample {
    std::size_t cell = 0;
    std::size_t device = 0;
    double seconds = 0;
  };

  [[nodiscard]] std::size_t position(std::size_t row, std::size_t device) const {
    return (row < period_ ? row : row % period_) * devices() + device;
  }

  /// When most tasks on a device change alike, the device has changed, and so have the tasks that it did not run.
  void learn_pace(std::size_t device) {
    ratios_.clear();
    for (const sample& each : samples_) {
      if (each.device == device && cells_[each.cell].count > 0)
        ratios_.push_back(each.seconds / (cells_[each.cell].seconds * paces_[device]));
    }
    if (ratios_.empty()) return;
    const auto middle = ratios_.begin() + std::ssize(ratios_) / 2;
    std::ranges::nth_element(ratios_, middle);
    using tuning::durations::changed_ratio, tuning::durations::widest_pace;
    const bool changed = ratios_.size() >= tuning::durations::fewest_tasks
                             ? *middle > changed_ratio || *middle < 1 / changed_ratio
                             : *middle < tuning::durations::plainly_faster;
    if (changed) paces_[device] = std::clamp(paces_[device] * *middle, 1 / widest_pace, widest_pace);
  }

  std::size_t period_;
  std::vector<cell> cells_;  // By row, then device; at a pace of 1.
  std::vector<double> paces_;
  std::vector<sample> samples_;
  std::vector<double> ratios_;
};

}  // namespace yoke::detail

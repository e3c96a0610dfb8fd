#pragma once

#include <yoke/detail/tuning/estimation.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <optional>
#include <span>
#include <vector>

namespace yoke::detail {

/// Fills the gaps in a table of durations, by task and then device, from a model: a task's size times a factor for the
/// device. Tasks of one kind have their own factors, once one of them has run on two devices.
///
/// Guesses are optimistic on purpose, so that the scheduler tries other devices. The optimism follows the model's past
/// errors, and fades with each epoch.
class duration_guesser {
 public:
  /// Zero marks a gap. `speeds` are first guesses, one for each device.
  static void fill(std::span<float> seconds, std::span<const std::size_t> kinds, std::span<const double> speeds,
                   std::size_t epochs) {
    if (std::ranges::count(seconds, 0.0F) > 0) duration_guesser(seconds, kinds, speeds).guess(epochs);
  }

 private:
  struct factor {
    double level = 0;  // A logarithm.
    double pairs = 0;  // How many tasks have been timed here and elsewhere.
    double weight = 0;
    double error = 0;
    double squared_error = 0;
  };

  duration_guesser(std::span<float> seconds, std::span<const std::size_t> kinds, std::span<const double> speeds)
      : seconds_(seconds), kinds_(kinds), devices_(speeds.size()) {
    for (const double speed : speeds) by_device_.push_back({-std::log(speed)});
    for (std::size_t task = 0; task < kinds.size(); ++task) {
      if (std::ranges::count_if(row(task), [](float each) { return each > 0; }) > 1) paired_.push_back(task);
    }
    fit(by_device_, [](std::size_t /*task*/) { return 0; });
    if (paired_.empty()) return;
    for (std::size_t kind = std::ranges::max(kinds) + 1; kind-- > 0;)
      by_kind_.insert(by_kind_.end(), by_device_.begin(), by_device_.end());
    fit(by_kind_, [&](std::size_t task) { return kinds_[task]; });
  }

  [[nodiscard]] std::span<float> row(std::size_t task) const { return seconds_.subspan(task * devices_, devices_); }

  [[nodiscard]] std::optional<double> size_of(std::size_t task, const factor* factors) const {
    double total = 0;
    double count = 0;
    for (std::size_t device = 0; device < devices_; ++device) {
      if (row(task)[device] == 0) continue;
      total += std::log(double{row(task)[device]}) - factors[device].level;
      ++count;
    }
    return count > 0 ? std::optional(total / count) : std::nullopt;
  }

  /// Alternating least squares.
  template <class Group>
  void fit(std::vector<factor>& factors, Group group_of) const {
    for (int round = 0; round < tuning::durations::fitting_rounds; ++round) {
      for (factor& each : factors) each = {each.level};
      for (const std::size_t task : paired_) add_errors(task, &factors[group_of(task) * devices_]);
      for (factor& each : factors) each.level += each.weight > 0 ? each.error / each.weight : 0;
    }
  }

  void add_errors(std::size_t task, factor* factors) const {
    const double size = size_of(task, factors).value_or(0);
    const double weight = std::exp(size / 2);  // A short task shows little but the devices' fixed costs.
    for (std::size_t device = 0; device < devices_; ++device) {
      if (row(task)[device] == 0) continue;
      factor& own = factors[device];
      const double error = std::log(double{row(task)[device]}) - size - own.level;
      own.pairs += 1;
      own.weight += weight;
      own.error += weight * error;
      own.squared_error += weight * error * error;
    }
  }

  /// The logarithm by which a guess is shortened. It is large until there are more than `few` pairs to go by.
  static double uncertainty(const factor& known, double few, double exploration) {
    const double spread = known.weight > 0 ? exploration * std::sqrt(known.squared_error / known.weight) : 0;
    return spread + tuning::durations::untried_bonus * std::pow(few / std::max(known.pairs, few), 2);
  }

  void guess(std::size_t epochs) const {
    const double exploration = tuning::durations::exploration /
                               (1 + std::pow(static_cast<double>(epochs) / tuning::durations::exploration_epochs, 2));
    for (std::size_t task = 0; task < kinds_.size(); ++task) {
      const factor* own = by_kind_.empty() ? by_device_.data() : &by_kind_[kinds_[task] * devices_];
      const std::optional<double> size = size_of(task, own);
      for (std::size_t device = 0; device < devices_; ++device) {
        if (row(task)[device] > 0) continue;
        const double exploration_bonus =
            own[device].pairs > 0 && !by_kind_.empty()
                ? uncertainty(own[device], 1, exploration)
                : uncertainty(by_device_[device], tuning::durations::few_tasks_of_a_device, exploration);
        row(task)[device] = static_cast<float>(size ? std::exp(*size + own[device].level - exploration_bonus)
                                                    : tuning::durations::first_guess);
      }
    }
  }

  std::span<float> seconds_;
  std::span<const std::size_t> kinds_;
  std::size_t devices_;
  std::vector<std::size_t> paired_;
  std::vector<factor> by_device_;
  std::vector<factor> by_kind_;  // Then by device.
};

}  // namespace yoke::detail

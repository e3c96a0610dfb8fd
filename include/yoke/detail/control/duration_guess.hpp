#pragma once

#include <yoke/detail/tuning/estimation.hpp>
#include <yoke/detail/util/finite.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <numbers>
#include <optional>
#include <span>
#include <vector>

namespace yoke::detail {

/// Fills the gaps in a table of durations, by task and then device, from a model: a task's size times a factor for the
/// device. Tasks of one kind have their own factors, once one of them has run on two devices.
///
/// A guess is a median, so a schedule does not count on luck. Beside it comes the value of trying: what later
/// epochs are likely to save if the device turns out to suit the task.
class duration_guesser {
 public:
  /// Zero marks a gap. `speeds` are first guesses, one for each device, and so are `first_guesses`, for each task on
  /// the fastest. `values` gets what each try is likely to save over that many `epochs`, and is otherwise left alone.
  static void fill(std::span<float> seconds, std::span<const std::size_t> kinds, std::span<const double> speeds,
                   std::span<const float> first_guesses, double epochs, std::span<float> values) {
    if (std::ranges::count(seconds, 0.0F) > 0)
      duration_guesser(seconds, kinds, speeds).guess(first_guesses, epochs, values);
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
    average_kinds();
    compare_medians();
    std::vector<bool> has_pair(typical_.size() / devices_);
    for (std::size_t task = 0; task < kinds.size() + has_pair.size(); ++task) {
      if (has_pair[kind_of(task)] && task >= kinds.size()) continue;
      if (std::ranges::count_if(row(task), [](float each) { return each > 0; }) < 2) continue;
      paired_.push_back(task);
      has_pair[kind_of(task)] = true;
    }
    fit(by_device_, [](std::size_t /*task*/) { return 0; });
    if (paired_.empty()) return;
    for (std::size_t kind = std::ranges::max(kinds) + 1; kind-- > 0;)
      by_kind_.insert(by_kind_.end(), by_device_.begin(), by_device_.end());
    fit(by_kind_, [&](std::size_t task) { return kind_of(task); });
  }

  // After the tasks comes a typical one of each kind, which compares devices until a real one has run on two.
  [[nodiscard]] std::size_t kind_of(std::size_t task) const {
    return task < kinds_.size() ? kinds_[task] : task - kinds_.size();
  }
  [[nodiscard]] std::span<const float> row(std::size_t task) const {
    return task < kinds_.size() ? seconds_.subspan(task * devices_, devices_)
                                : std::span(typical_).subspan(kind_of(task) * devices_, devices_);
  }

  /// Until tasks have run on two devices, the kinds that each device happened to get are taken to be alike. Many tasks
  /// of one kind are only one sample.
  void compare_medians() {
    std::vector<std::optional<double>> medians(devices_);
    double shift = 0;
    double count = 0;
    for (std::size_t device = 0; device < devices_; ++device) {
      std::vector<float> timed;
      for (std::size_t cell = device; cell < typical_.size(); cell += devices_) {
        if (typical_[cell] > 0) timed.push_back(typical_[cell]);
      }
      if (timed.size() < tuning::durations::fewest_kinds) continue;
      const auto middle = timed.begin() + std::ssize(timed) / 2;
      std::ranges::nth_element(timed, middle);
      medians[device] = std::log(double{*middle});
      shift += by_device_[device].level - *medians[device];
      ++count;
    }
    for (std::size_t device = 0; device < devices_; ++device) {
      if (medians[device]) by_device_[device].level = *medians[device] + shift / count;
    }
  }

  void average_kinds() {
    typical_.resize((std::ranges::max(kinds_) + 1) * devices_);
    std::vector<float> counts(typical_.size());
    for (std::size_t cell = 0; cell < seconds_.size(); ++cell) {
      const std::size_t own = kinds_[cell / devices_] * devices_ + cell % devices_;
      if (seconds_[cell] > 0) typical_[own] += (seconds_[cell] - typical_[own]) / ++counts[own];
    }
  }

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

  /// The deviation of the logarithm of a guess. It is large until there are more than `few` pairs to go by.
  static double uncertainty(const factor& known, double few) {
    const double seen =
        known.weight > 0 ? tuning::durations::variance_over_residuals * known.squared_error / known.weight : 0;
    return std::sqrt(seen + std::pow(tuning::durations::untried_deviation * few / std::max(known.pairs, few), 2));
  }

  /// The mean of max(0, known - guess), for a log-normal guess with that median.
  static double expected_improvement(double known, double median, double deviation) {
    const auto below = [](double z) { return std::erfc(-z / std::numbers::sqrt2) / 2; };
    const double z = std::log(known / median) / deviation;
    return std::max(known * below(z) - median * std::exp(deviation * deviation / 2) * below(z - deviation), 0.0);
  }

  /// Of a guess's logarithm.
  [[nodiscard]] double deviation_of(const factor& own, std::size_t device, bool has_run_a_namesake) const {
    if (has_run_a_namesake && own.squared_error <= tuning::durations::no_error * own.weight) return 0;
    return own.pairs > 0 && !by_kind_.empty()
               ? uncertainty(own, 1)
               : uncertainty(by_device_[device], tuning::durations::few_tasks_of_a_device);
  }

  void guess(std::span<const float> first_guesses, double epochs, std::span<float> values) const {
    const double fastest = std::ranges::min(by_device_, {}, &factor::level).level;
    for (std::size_t task = 0; task < kinds_.size(); ++task) {
      const factor* own = by_kind_.empty() ? by_device_.data() : &by_kind_[kinds_[task] * devices_];
      const std::size_t typical = kinds_.size() + kinds_[task];
      const std::size_t timed = std::ranges::max(row(task)) > 0 ? task : typical;
      const std::optional<double> size = size_of(timed, own);
      const std::span<const float> known = row(timed);
      // Its least time, and its least use of a device, which is time by speed.
      double least_seconds = forever;
      double least_use = forever;
      for (std::size_t device = 0; device < devices_; ++device) {
        if (known[device] == 0) continue;
        least_seconds = std::min(least_seconds, double{known[device]});
        least_use = std::min(least_use, known[device] * std::exp(-by_device_[device].level));
      }
      for (std::size_t device = 0; device < devices_; ++device) {
        const std::size_t cell = task * devices_ + device;
        if (seconds_[cell] > 0) continue;
        if (!size) {
          seconds_[cell] = static_cast<float>(first_guesses[task] * std::exp(own[device].level - fastest));
          continue;
        }
        const double deviation = deviation_of(own[device], device, row(typical)[device] > 0);
        const double median = std::exp(*size + own[device].level);
        seconds_[cell] = static_cast<float>(median);
        const double equal_use = least_use * std::exp(by_device_[device].level);
        const double to_beat = least_seconds * std::pow(equal_use / least_seconds, tuning::durations::weight_of_use);
        if (deviation > 0) values[cell] = static_cast<float>(epochs * expected_improvement(to_beat, median, deviation));
      }
    }
  }

  std::span<float> seconds_;
  std::span<const std::size_t> kinds_;
  std::size_t devices_;
  std::vector<float> typical_;  // The mean of the timings, by kind and then device.
  std::vector<std::size_t> paired_;
  std::vector<factor> by_device_;
  std::vector<factor> by_kind_;  // Then by device.
};

}  // namespace yoke::detail

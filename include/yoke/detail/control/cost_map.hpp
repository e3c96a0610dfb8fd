#pragma once

#include <yoke/detail/tuning/estimation.hpp>
#include <yoke/range.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <iterator>
#include <numeric>
#include <optional>
#include <span>
#include <utility>
#include <vector>

namespace yoke::detail {

/// How long a worker took over some indices, less its fixed cost.
struct timed_range {
  std::size_t worker = 0;
  range indices;
  double seconds = 0;
};

/// The relative cost of a task's indices, in equal bins. One index of average cost is one unit of work.
class cost_map {
 public:
  static constexpr std::size_t most_bins = 512;

  explicit cost_map(std::size_t size = 0) : size_(size) {}

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] bool flat() const { return weights_.empty(); }
  [[nodiscard]] const std::vector<double>& weights() const { return weights_; }

  /// Any number of positive weights over equal slices of the range. None makes the map flat.
  void assign(std::vector<double> weights) {
    weights_ = std::move(weights);
    if (flat()) return;
    const double mean = std::accumulate(weights_.begin(), weights_.end(), 0.0) / static_cast<double>(weights_.size());
    totals_.assign(1, 0.0);
    for (double& weight : weights_) {
      weight = std::max(weight / mean, tuning::cost_map::least_weight);
      totals_.push_back(totals_.back() + weight * width(weights_.size()));
    }
  }

  /// The costs keep their places as parts of the whole.
  void resize(std::size_t size) {
    size_ = size;
    last_errors_.clear();
    assign(std::move(weights_));
  }

  [[nodiscard]] double work(range indices) const {
    if (flat()) return static_cast<double>(indices.size());
    return work_before(indices.end) - work_before(indices.begin);
  }

  /// How many indices from the front of `within` hold that much work.
  [[nodiscard]] std::size_t indices_for(range within, double amount) const {
    if (!(amount < work(within))) return within.size();
    if (flat()) return static_cast<std::size_t>(amount);
    const double goal = work_before(within.begin) + amount;
    const auto bin =
        static_cast<std::size_t>(std::upper_bound(totals_.begin(), totals_.end() - 1, goal) - totals_.begin() - 1);
    const double end = static_cast<double>(bin) * width(weights_.size()) + (goal - totals_[bin]) / weights_[bin];
    return std::clamp(static_cast<std::size_t>(end), within.begin, within.end) - within.begin;
  }

  /// Takes in one pass over the range, in disjoint samples, and returns whether the map changed.
  bool learn(std::span<timed_range> samples, std::size_t workers) {
    const bool first_pass = !std::exchange(seen_a_pass_, true);
    std::ranges::sort(samples, {}, [](const timed_range& sample) { return sample.indices.begin; });
    const double unexplained = scatter(samples, workers);
    if (!flat() && unexplained > tuning::cost_map::worth_correcting &&
        cost_map(size_).scatter(samples, workers) < unexplained / 2) {
      assign({});  // The map was a mistake.
      last_errors_.clear();
      return true;
    }
    const std::vector<double> errors = log_errors(samples, workers);
    const double limit = flat() ? tuning::cost_map::uneven_enough : tuning::cost_map::worth_correcting;
    if (errors.empty() || spread(errors) < limit) {
      last_errors_.clear();
      return false;
    }
    std::vector<double> corrections = spread_over_bins(samples, errors);
    // A device that slows down for a moment looks like a costly region, but only a region does so twice running.
    const bool plain = first_pass && unexplained > tuning::cost_map::worth_correcting &&
                       misplaced_work(corrections) >
                           tuning::cost_map::plainly_misplaced + tuning::cost_map::jitter_margin * jitter(errors);
    if (!plain && !keep_what_recurs(corrections, limit)) return false;
    for (std::size_t bin = 0; bin < corrections.size(); ++bin) {
      corrections[bin] = std::exp(corrections[bin]) * (flat() ? 1 : weights_[bin * weights_.size() / bins()]);
    }
    assign(std::move(corrections));
    return true;
  }

 private:
  static double spread(const std::vector<double>& values) {
    return std::ranges::max(values) - std::ranges::min(values);
  }

  /// As a part of all the work.
  static double misplaced_work(const std::vector<double>& errors) {
    double total = 0;
    for (const double error : errors) total += std::abs(std::expm1(error));
    return total / static_cast<double>(errors.size());
  }

  /// The lower of two, since noise only adds time.
  static double median(std::vector<double> values) {
    const auto middle = values.begin() + (std::ssize(values) - 1) / 2;
    std::ranges::nth_element(values, middle);
    return *middle;
  }

  /// How much neighbouring samples usually differ.
  static double jitter(std::vector<double> errors) {
    std::adjacent_difference(errors.begin(), errors.end(), errors.begin(),
                             [](double a, double b) { return std::abs(a - b); });
    return median(std::move(errors));
  }

  [[nodiscard]] std::size_t bins() const { return std::min(size_, most_bins); }
  [[nodiscard]] double width(std::size_t count) const {
    return static_cast<double>(size_) / static_cast<double>(count);
  }

  [[nodiscard]] double work_before(std::size_t index) const {
    const double step = width(weights_.size());
    const auto at = static_cast<double>(index);
    const std::size_t bin = std::min(static_cast<std::size_t>(at / step), weights_.size() - 1);
    return totals_[bin] + (at - static_cast<double>(bin) * step) * weights_[bin];
  }

  [[nodiscard]] double log_rate(const timed_range& sample) const {
    return std::log(sample.seconds / work(sample.indices));
  }

  /// How far the samples lie from their workers' own mean rates, weighted by time. A true map leaves only noise.
  [[nodiscard]] double scatter(std::span<const timed_range> samples, std::size_t workers) const {
    std::vector<std::pair<double, double>> totals(workers);
    for (const timed_range& sample : samples) {
      totals[sample.worker].first += sample.seconds;
      totals[sample.worker].second += work(sample.indices);
    }
    double weighted = 0;
    double seconds = 0;
    for (const timed_range& sample : samples) {
      const auto [own_seconds, own_work] = totals[sample.worker];
      weighted += sample.seconds * std::abs(log_rate(sample) - std::log(own_seconds / own_work));
      seconds += sample.seconds;
    }
    return seconds > 0 ? weighted / seconds : 0;
  }

  /// How much costlier each sample was than the map says, once its worker's speed is taken out. A slow worker and a
  /// costly region look alike, so a worker's speed is chosen to make the error continuous where it first appears.
  /// Everything after depends on that choice, so it rests on a few samples from each side.
  [[nodiscard]] std::vector<double> log_errors(std::span<const timed_range> samples, std::size_t workers) const {
    std::vector<std::optional<double>> slowness(workers);
    std::vector<double> errors;
    errors.reserve(samples.size());
    for (std::size_t i = 0; i < samples.size(); ++i) {
      std::optional<double>& own = slowness[samples[i].worker];
      if (!own) {
        std::vector<double> next;
        for (std::size_t j = i; j < std::min(i + tuning::cost_map::border_samples, samples.size()) &&
                                samples[j].worker == samples[i].worker;
             ++j) {
          next.push_back(log_rate(samples[j]));
        }
        const auto behind = static_cast<std::ptrdiff_t>(std::min(i, tuning::cost_map::border_samples));
        own = median(std::move(next)) - (i == 0 ? 0 : median({errors.end() - behind, errors.end()}));
      }
      errors.push_back(log_rate(samples[i]) - *own);
    }
    return errors;
  }

  /// Each bin's mean error, relative to the median bin. A bin without samples goes with the one before it.
  [[nodiscard]] std::vector<double> spread_over_bins(std::span<const timed_range> samples,
                                                     const std::vector<double>& errors) const {
    std::vector<double> sums(bins());
    std::vector<double> covered(bins());
    const double step = width(bins());
    for (std::size_t i = 0; i < samples.size(); ++i) {
      const double from = static_cast<double>(samples[i].indices.begin) / step;
      const double to = static_cast<double>(samples[i].indices.end) / step;
      const double factor = std::exp(errors[i]);
      for (auto bin = static_cast<std::size_t>(from); bin < bins() && static_cast<double>(bin) < to; ++bin) {
        const double part = std::min(to, static_cast<double>(bin + 1)) - std::max(from, static_cast<double>(bin));
        sums[bin] += part * factor;
        covered[bin] += part;
      }
    }
    double last = errors.front();
    for (std::size_t bin = 0; bin < bins(); ++bin) {
      last = sums[bin] = covered[bin] > 1e-6 ? std::log(sums[bin] / covered[bin]) : last;
    }
    const double middle = median(sums);
    for (double& error : sums) error -= middle;
    return sums;
  }

  /// Cuts each error down to the part that the last pass showed too, and that stands out from how much the two passes
  /// differ. False when too little is left.
  bool keep_what_recurs(std::vector<double>& errors, double limit) {
    std::vector<double> before = std::exchange(last_errors_, errors);
    if (before.empty()) return false;
    std::vector<double> differences(errors.size());
    std::ranges::transform(errors, before, differences.begin(), [](double a, double b) { return std::abs(a - b); });
    const double noise = tuning::cost_map::recurrence_margin * median(std::move(differences));
    for (std::size_t bin = 0; bin < errors.size(); ++bin) {
      const double shared = std::clamp(errors[bin], std::min(before[bin], 0.0), std::max(before[bin], 0.0));
      errors[bin] = std::abs(shared) > noise ? shared : 0;
    }
    if (spread(errors) < limit) return false;
    for (std::size_t bin = 0; bin < errors.size(); ++bin) last_errors_[bin] -= errors[bin];
    return true;
  }

  std::size_t size_;
  std::vector<double> weights_;
  std::vector<double> totals_;  // The work before each bin.
  std::vector<double> last_errors_;
  bool seen_a_pass_ = false;
};

}  // namespace yoke::detail

#pragma once

#include <yoke/detail/control/change_detector.hpp>
#include <yoke/detail/control/imbalance_trim.hpp>
#include <yoke/detail/control/split.hpp>
#include <yoke/detail/tuning/balancing.hpp>
#include <yoke/detail/tuning/estimation.hpp>
#include <yoke/detail/tuning/placement.hpp>
#include <yoke/detail/util/finite.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <optional>
#include <span>
#include <utility>
#include <vector>

namespace yoke::detail {

/// Splits indices among workers that cannot steal from each other, from their times alone: the detector, the PID and
/// the priced moves of a host's balancer, one level up. It follows relative speeds, so graphs of any cost can share it.
class rank_balancer {
 public:
  struct epoch {
    std::span<const range> shares;
    std::span<const double> seconds;
    std::size_t grain = 1;
    double move_seconds = 0;  ///< For one index to change ranks.
    double horizon = 1;       ///< The epochs over which a move may pay.
  };

  /// A worker whose first weight is zero never gets a share.
  explicit rank_balancer(std::vector<double> first)
      : first_(std::move(first)), rates_(first_.size()), samples_(first_.size()), trim_(first_.size()) {}

  /// New weights, or none when the split should stay.
  std::vector<double> observe(const epoch& last) {
    const observation seen = learn(last);
    if (seen.unit == 0) return {};
    ++since_move_;
    since_probe_ += std::ranges::max(last.seconds);
    if (seen.strayed && !seen.shifted) return {};

    const imbalance_trim before = trim_;
    if (seen.shifted) trim_.reset();
    const bool stepped = !seen.shifted && trim_.observe(last.seconds, mean_of(&change_detector::noise));
    const split proposed = best_split(last);
    const double now = makespan(last.shares) * seen.unit;
    const double gain = now - makespan(proposed) * seen.unit;
    const double band = std::max(tuning::ranks::least_gain,
                                 tuning::planner::uncertainty_margin * mean_of(&change_detector::uncertainty));
    if (gain > band * now && gain * last.horizon > price(last, proposed)) return step_towards(last, proposed);
    if (stepped) trim_.restore(before);
    return probe(last, seen.unit);
  }

 private:
  struct observation {
    double unit = 0;  // Seconds for one index at a rate of 1. Zero when the epoch tells nothing.
    bool shifted = false;
    bool strayed = false;
  };

  observation learn(const epoch& last) {
    const auto timed = [&](std::size_t i) { return !last.shares[i].empty() && last.seconds[i] > 0; };
    const auto per_index = [&](std::size_t i) { return last.seconds[i] / static_cast<double>(last.shares[i].size()); };
    // The median, so that one worker's change does not seem to be everyone's.
    std::vector<double> units;
    for (std::size_t i = 0; i < rates_.size(); ++i) {
      if (timed(i) && i != probed_) units.push_back(per_index(i) / (rates_[i].known() ? rates_[i].level() : 1));
    }
    if (units.empty()) return {};
    std::ranges::sort(units);
    usual_unit_ = std::max(units.front(), tuning::ranks::usual_cost_decay * usual_unit_);
    if (units.back() < tuning::ranks::light_graph * usual_unit_) return {};
    // Of two in the middle, the one that has changed less.
    const double low = units[(units.size() - 1) / 2];
    const double high = units[units.size() / 2];
    last_unit_ = last_unit_ * last_unit_ > low * high ? high : low;
    observation seen{last_unit_};
    for (std::size_t i = 0; i < rates_.size(); ++i) {
      if (!timed(i)) continue;
      ++samples_[i];
      const double rate = per_index(i) / seen.unit;
      const verdict result = i == probed_ ? rates_[i].restart(rate) : rates_[i].observe(rate);
      seen.shifted = seen.shifted || result == verdict::shift;
      seen.strayed = seen.strayed || result == verdict::excursion;
    }
    probed_.reset();
    return seen;
  }

  [[nodiscard]] double time(std::size_t worker, range share) const {
    if (share.empty()) return 0;
    if (first_[worker] == 0) return forever;
    const double rate = rates_[worker].known() ? rates_[worker].level() : 1;
    return rate * static_cast<double>(share.size()) / trim_.factor(worker);
  }

  [[nodiscard]] double makespan(std::span<const range> shares) const {
    double longest = 0;
    for (std::size_t i = 0; i < shares.size(); ++i) longest = std::max(longest, time(i, shares[i]));
    return longest;
  }

  [[nodiscard]] split best_split(const epoch& last) const {
    const std::size_t size = last.shares.back().end;
    if (is_coarse(last))
      return fastest_split(size, last.grain, rates_.size(), [&](std::size_t i, range share) { return time(i, share); });
    std::vector<double> speeds(rates_.size());
    for (std::size_t i = 0; i < speeds.size(); ++i) speeds[i] = first_[i] == 0 ? 0 : 1 / time(i, {0, 1});
    return split_by_weight(size, last.grain, speeds);
  }

  [[nodiscard]] static bool is_coarse(const epoch& last) {
    return last.shares.back().end / last.grain < tuning::task_model::coarse_grains * last.shares.size();
  }

  [[nodiscard]] static double price(const epoch& last, const split& proposed) {
    std::size_t most_gained = 0;
    for (std::size_t i = 0; i < proposed.size(); ++i)
      most_gained = std::max(most_gained, proposed[i].size() - intersection(proposed[i], last.shares[i]).size());
    return tuning::ranks::replanning_seconds + static_cast<double>(most_gained) * last.move_seconds;
  }

  /// Where indices differ in cost, a rate holds only for the share it was seen on, and a whole step may overshoot. So a
  /// move that undoes a recent one is shortened.
  std::vector<double> step_towards(const epoch& last, const split& proposed) {
    trim_.forget_errors();
    if (is_coarse(last)) {
      std::vector<double> grains = grains_of(proposed, last.grain);
      for (std::size_t i = 0; i < grains.size(); ++i) {
        if (grains[i] == 0 && samples_[i] == 1) give_one(grains, i);  // A first sample may have run cold.
      }
      return grains;
    }
    std::vector<double> change(proposed.size());
    double agreement = 0;
    for (std::size_t i = 0; i < change.size(); ++i) {
      change[i] = static_cast<double>(proposed[i].size()) - static_cast<double>(last.shares[i].size());
      agreement += last_change_.empty() ? 0 : change[i] * last_change_[i];
    }
    if (since_move_ > tuning::ranks::recent_epochs) {
      stride_ = 1;
    } else {
      stride_ = agreement < 0 ? stride_ / 2 : std::min(tuning::ranks::stride_growth * stride_, 1.0);
    }
    const double least = tuning::ranks::least_grains * static_cast<double>(last.grain);
    std::vector<double> weights(change.size());
    for (std::size_t i = 0; i < weights.size(); ++i) {
      if (first_[i] > 0) weights[i] = std::max(least, static_cast<double>(last.shares[i].size()) + stride_ * change[i]);
    }
    last_change_ = std::move(change);
    since_move_ = 0;
    return weights;
  }

  /// Workers without a share get a grain in turn, since they may have recovered.
  std::vector<double> probe(const epoch& last, double unit) {
    const std::size_t worker = next_to_probe_;
    const bool idle = first_[worker] > 0 && last.shares[worker].empty();
    const double delay = std::max(0.0, time(worker, {0, last.grain}) - makespan(last.shares)) * unit;
    const double moves = 2 * (tuning::ranks::replanning_seconds + static_cast<double>(last.grain) * last.move_seconds);
    if (idle && tuning::time_for_probes * since_probe_ < delay + moves) return {};
    next_to_probe_ = (worker + 1) % first_.size();
    std::vector<double> grains = grains_of(last.shares, last.grain);
    if (!idle || !give_one(grains, worker)) return {};
    probed_ = worker;
    since_probe_ = 0;
    return grains;
  }

  static std::vector<double> grains_of(std::span<const range> shares, std::size_t grain) {
    std::vector<double> grains;
    for (const range share : shares) {
      const std::size_t whole = share.size() / grain;
      grains.push_back(static_cast<double>(whole));
    }
    return grains;
  }

  static bool give_one(std::vector<double>& grains, std::size_t worker) {
    double& most = *std::ranges::max_element(grains);
    if (most < 2) return false;
    --most;
    ++grains[worker];
    return true;
  }

  [[nodiscard]] double mean_of(double (change_detector::*measure)() const) const {
    double total = 0;
    for (const change_detector& rate : rates_) total += rate.known() ? (rate.*measure)() : 0;
    return total / static_cast<double>(rates_.size());
  }

  std::vector<double> first_;
  std::vector<change_detector> rates_;
  std::vector<std::size_t> samples_;
  std::optional<std::size_t> probed_;
  std::size_t next_to_probe_ = 0;
  double since_probe_ = 0;
  imbalance_trim trim_;
  std::vector<double> last_change_;
  double stride_ = 1;
  double usual_unit_ = 0;
  double last_unit_ = 0;
  std::size_t since_move_ = 0;
};

}  // namespace yoke::detail

#pragma once

#include <yoke/detail/control/list_schedule.hpp>
#include <yoke/detail/control/task_network.hpp>
#include <yoke/detail/tuning/dispatch.hpp>
#include <yoke/detail/util/finite.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <random>
#include <utility>
#include <vector>

namespace yoke::detail {

/// Looks for ever shorter schedules. The first takes the longest path first; later ones vary the tasks' weights in
/// those paths at random, and build on whatever did best.
class schedule_search {
 public:
  [[nodiscard]] const list_schedule& best() const { return best_; }
  /// How many tries have gone by without a gain or a change of the durations.
  [[nodiscard]] std::size_t fruitless() const { return fruitless_; }

  /// Returns whether best() has other places or another order.
  bool improve(const task_network& network, std::size_t tries) {
    const bool first = best_.entries.empty();
    const double before = best_.seconds;
    if (!first) best_.retime(network);
    if (is_forever(before) || std::abs(best_.seconds - before) >= tuning::search::fresh_start * before) fruitless_ = 0;

    bool changed = false;
    const auto attempt = [&](const variation& tried) {
      trial_.fill(network, priority_order(network, tried), tried.load_penalty);
      const double seconds = trial_.seconds;
      ++fruitless_;
      if (seconds < best_.seconds * (1 - tuning::search::least_gain)) {
        std::swap(best_, trial_);
        changed = true;
        fruitless_ = 0;
      }
      return seconds;
    };
    const variation plain{std::vector<float>(network.tasks(), 1), 0};
    double reached = attempt(plain);
    const double varied = first || tries < 2 ? reached : attempt(best_variation_);
    if (first || reached < varied) best_variation_ = plain;
    reached = std::min(reached, varied);
    for (std::size_t done = 2; done < tries; ++done) {
      variation next = mutated(best_variation_);
      const double seconds = attempt(next);
      if (seconds > reached) continue;
      reached = seconds;
      best_variation_ = std::move(next);
    }
    return changed;
  }

 private:
  struct variation {
    std::vector<float> weights;
    double load_penalty = 0;
  };

  /// By the longest path from each task to the end, in mean durations.
  const std::vector<std::uint32_t>& priority_order(const task_network& network, const variation& tried) {
    double per_byte = 0;
    for (const task_network::link& each : network.into)
      per_byte += 2 * each.per_byte / static_cast<double>(network.into.size());
    paths_.assign(network.tasks(), 0.0);
    for (std::size_t task = network.tasks(); task-- > 0;) {
      double total = 0;
      double count = 0;
      for (const float each : network.seconds_of(task)) {
        total += each == task_network::cannot ? 0 : each;
        count += each == task_network::cannot ? 0 : 1;
      }
      paths_[task] += tried.weights[task] * total / count;
      for (const task_network::input& each : network.inputs_of(task))
        paths_[each.from] = std::max(paths_[each.from], paths_[task] + per_byte * each.bytes);
    }
    order_.resize(network.tasks());
    std::iota(order_.begin(), order_.end(), 0U);
    std::ranges::sort(order_, {}, [&](std::uint32_t task) { return std::pair(-paths_[task], task); });
    return order_;
  }

  variation mutated(variation next) {
    if (uniform() < tuning::search::penalty_mutations) {
      constexpr double least = tuning::search::least_penalty_exponent;
      next.load_penalty = std::exp2(tuning::search::penalty_octaves * uniform() + least) - std::exp2(least);
      return next;
    }
    const double part = std::exp2(-tuning::search::part_octaves * uniform());
    const double reach = std::exp2(-tuning::search::reach_octaves * uniform());
    for (float& weight : next.weights) {
      if (uniform() >= part) continue;
      const auto factor = static_cast<float>(std::exp2(reach * (2 * uniform() - 1)));
      weight = std::clamp(weight * factor, tuning::search::least_weight, tuning::search::most_weight);
    }
    return next;
  }

  /// The standard distributions differ between libraries.
  double uniform() { return static_cast<double>(random_()) / std::minstd_rand::modulus; }

  list_schedule best_;
  list_schedule trial_;
  variation best_variation_;
  std::size_t fruitless_ = 0;
  std::vector<double> paths_;
  std::vector<std::uint32_t> order_;
  std::minstd_rand random_;
};

}  // namespace yoke::detail

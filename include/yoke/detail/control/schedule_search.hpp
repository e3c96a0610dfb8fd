#pragma once

#include <yoke/detail/control/list_schedule.hpp>
#include <yoke/detail/control/pipeline_stages.hpp>
#include <yoke/detail/control/stage_assignment.hpp>
#include <yoke/detail/control/task_network.hpp>
#include <yoke/detail/tuning/dispatch.hpp>
#include <yoke/detail/util/finite.hpp>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <random>
#include <set>
#include <span>
#include <utility>
#include <vector>

namespace yoke::detail {

/// Looks for ever shorter schedules. The first takes the longest path first; later ones vary the tasks' weights in
/// those paths at random, and build on whatever did best.
///
/// Each task alone cannot see what the whole saves, so whole placements are tried too: one device, and pipelines.
class schedule_search {
 public:
  [[nodiscard]] const list_schedule& best() const { return best_; }
  /// How many tries have gone by without a gain or a change of the durations.
  [[nodiscard]] std::size_t fruitless() const { return fruitless_; }

  /// A device that best() does not use has been timed, or has got rows.
  void note_news() { fruitless_ = 0; }

  /// Returns whether best() has other places or another order.
  bool improve(const task_network& network, std::size_t tries) {
    const bool first = best_.entries.empty();
    const double before = best_.seconds;
    if (!first) best_.retime(network);
    if (is_forever(before) || std::abs(best_.seconds - before) >= tuning::search::fresh_start * before) fruitless_ = 0;

    has_changed_ = false;
    if (fruitless_ == 0 || std::has_single_bit(++searches_)) try_whole_placements(network);
    const auto attempt = [&](const variation& tried) {
      trial_.fill(network, priority_order(network, tried), tried.load_penalty, bound_);
      return keep_if_better(network);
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
    return has_changed_;
  }

  /// Takes the places and the order of another search, if they are better. Returns whether they were.
  bool consider(const task_network& network, const list_schedule& other) {
    has_changed_ = false;
    trial_ = other;
    trial_.retime(network);
    keep_if_better(network);
    return has_changed_;
  }

  /// An epoch on the device that is fastest alone, as of the last search. The device is nowhere if none can run it.
  [[nodiscard]] std::pair<std::uint32_t, double> alone() const { return alone_; }

 private:
  struct variation {
    std::vector<float> weights;
    double load_penalty = 0;
  };

  /// Returns the trial's price.
  double keep_if_better(const task_network& network) {
    const double price = trial_.price(network);
    ++fruitless_;
    if (price < best_.price(network) - tuning::search::least_gain * std::min(best_.seconds, trial_.seconds)) {
      std::swap(best_, trial_);
      has_changed_ = true;
      fruitless_ = 0;
    }
    return price;
  }

  /// These take the tasks in the order that they were added, which lets each pass through a pipeline before the next.
  void try_whole_placements(const task_network& network) {
    if (network.devices() == 1) return;
    std::vector<std::uint32_t> in_order(network.tasks());
    std::iota(in_order.begin(), in_order.end(), 0U);
    const auto attempt = [&](std::span<const std::uint32_t> devices) {
      trial_.fill(network, in_order, 0, devices);
      const double seconds = trial_.seconds;
      keep_if_better(network);
      return seconds;
    };
    if (network.period < network.tasks()) {
      const std::vector<std::uint32_t> staged = stage_assignment::of(network);
      attempt(staged);
      bound_ = stage_assignment::of_stateful(network, staged);
    }
    attempt(bound_);
    const std::vector<device_total> totals = totals_of(network);
    if (totals.empty()) return;
    const auto best_alone = [&](double device_total::* measure) {
      return std::ranges::min(totals, {}, [&](const device_total& each) { return each.*measure + each.reload; }).device;
    };
    const std::size_t fastest = best_alone(&device_total::seconds);
    alone_ = {fastest, attempt(std::vector(network.tasks(), static_cast<std::uint32_t>(fastest)))};
    if (network.residents.empty()) return;
    const std::size_t cheapest = best_alone(&device_total::price);
    if (cheapest != fastest) attempt(std::vector(network.tasks(), static_cast<std::uint32_t>(cheapest)));
    const pipeline_stages stages(network);
    for (const std::vector<std::size_t>& devices : device_subsets(totals, stages.count())) {
      if (const std::vector<std::uint32_t> chosen = stages.spread_over(devices); !chosen.empty()) attempt(chosen);
    }
  }

  struct device_total {
    std::size_t device = 0;
    double seconds = 0;  // Of all the tasks.
    double price = 0;    // With its part of their move.
    double reload = 0;   // In each epoch, if it has no room for them all.
    double per_byte = 0;
  };

  /// For the devices that can run most of the tasks.
  static std::vector<device_total> totals_of(const task_network& network) {
    std::vector<device_total> totals;
    resident_sets held;
    for (std::size_t device = 0; device < network.devices(); ++device) {
      device_total own{.device = device, .per_byte = network.into[device].per_byte};
      std::ptrdiff_t lead = 0;
      held.clear(network);
      for (std::size_t task = 0; task < network.tasks(); ++task) {
        if (!network.placed[task]) continue;
        const bool can = network.seconds_of(task)[device] != task_network::cannot;
        lead += can ? 1 : -1;
        own.seconds += can ? network.seconds_of(task)[device] : 0;
        if (can) held.add(network, task, device);
      }
      own.seconds /= static_cast<double>(std::ranges::count(network.processors, device, &processor::device));
      own.price = own.seconds + held.move_seconds() / network.epochs;
      own.reload = held.reload_seconds(network, device);
      if (lead > 0) totals.push_back(own);
    }
    return totals;
  }

  /// The best two, three and so on: by speed, by link, and by both.
  static std::set<std::vector<std::size_t>> device_subsets(std::vector<device_total> totals, std::size_t most) {
    std::set<std::vector<std::size_t>> subsets;
    for (const auto measure : {&device_total::seconds, &device_total::per_byte, &device_total::price}) {
      std::ranges::sort(totals, {}, [&](const device_total& each) { return std::pair(each.*measure, each.device); });
      std::vector<std::size_t> devices;
      for (const device_total& each :
           std::span(totals).first(std::min({totals.size(), most, tuning::search::most_stages}))) {
        devices.insert(std::ranges::upper_bound(devices, each.device), each.device);
        if (devices.size() > 1) subsets.insert(devices);
      }
    }
    return subsets;
  }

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
  std::size_t searches_ = 0;  // Of those with nothing new. Moves pay more as a run goes on, so some look again.
  bool has_changed_ = false;
  std::pair<std::uint32_t, double> alone_{task_network::nowhere, 0};
  std::vector<std::uint32_t> bound_;  // In a pipeline: the devices that every try keeps to.
  std::vector<double> paths_;
  std::vector<std::uint32_t> order_;
  std::minstd_rand random_;
};

}  // namespace yoke::detail

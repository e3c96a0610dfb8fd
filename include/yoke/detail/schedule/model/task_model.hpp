#pragma once

#include <yoke/detail/control/change_detector.hpp>
#include <yoke/detail/control/cost_line.hpp>
#include <yoke/detail/control/cost_map.hpp>
#include <yoke/detail/control/outlier_gate.hpp>
#include <yoke/detail/control/stream_tuner.hpp>
#include <yoke/detail/schedule/device_table.hpp>
#include <yoke/detail/tuning/estimation.hpp>
#include <yoke/policy.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <vector>

namespace yoke::detail {

/// What one task costs on one device.
struct task_cost {
  cost_line recent;      ///< From batch to batch. Gives the fixed cost, and the rate until an epoch has ended.
  change_detector rate;  ///< From epoch to epoch, in seconds per unit of work.
  stream_tuner streams;
  outlier_gate gate;
  verdict last_verdict = verdict::steady;
  std::size_t batches = 0;       ///< Completed, ever.
  std::size_t timings = 0;       ///< The same, with those of replays.
  std::size_t largest = 0;       ///< The most indices in one of them.
  std::size_t small_probes = 0;  ///< One-grain items still to issue, which measure the fixed cost.
  bool loaded = false;           ///< Its code is on the device.
  bool rough_rate = false;       ///< `recent` has seen enough to be believed.

  /// Starts from earlier knowledge. The next samples outweigh it.
  void assume(double fixed_seconds, double seconds_per_work, std::size_t stream_count, std::size_t size) {
    const double work = std::max(1.0, static_cast<double>(size) * tuning::task_model::assumed_part);
    recent.observe(work, fixed_seconds + seconds_per_work * work);
    if (work >= 2) recent.observe(1, fixed_seconds + seconds_per_work);
    recent.settle_at(fixed_seconds);
    streams.assume(stream_count);
    largest = static_cast<std::size_t>(work);
    rough_rate = true;
  }

  /// Spares a task its first small batches. It has the same body as the other, so its code is loaded too.
  void start_like(const task_cost& namesake) {
    recent = namesake.recent;
    largest = namesake.largest;
    loaded = namesake.loaded;
    rough_rate = true;
    small_probes = 0;
  }

  /// Until the fixed cost is known it passes for work, so the rate so far is corrected when a small item shows it.
  void observe(double work, double seconds) {
    const double gross = recent.known() && !recent.separated() && work < recent.mean_work() ? recent.mean_seconds() : 0;
    recent.observe(work, seconds);
    if (gross > 0 && recent.separated()) rate.scale(recent.net(gross) / gross);
  }

  [[nodiscard]] double fixed() const { return recent.fixed(); }
  /// Whether a batch that took so long was mostly work.
  [[nodiscard]] bool shows_rate(double seconds) const { return seconds >= tuning::cost_line::mostly_work * fixed(); }
  [[nodiscard]] bool has_rate() const { return rate.known() || rough_rate; }
  [[nodiscard]] double model_rate() const { return rate.known() ? rate.level() : recent.rate(); }
};

/// What has been learnt about one split task: its cost on each device, and how that is spread over its indices.
class task_model {
 public:
  cost_map map;
  std::vector<task_cost> on;
  std::size_t epochs = 0;
  /// The most seconds for a unit of work, at a speed of 1, that a batch has shown before there was a map.
  double costliest = 0;

  explicit task_model(std::size_t size, std::size_t devices) : map(size), on(devices) {}

  /// A new map is least certain across the old borders, which is just where the shares will move.
  [[nodiscard]] bool map_is_new() const { return epochs < trusted_from_; }
  [[nodiscard]] std::size_t size() const { return map.size(); }

  void resize(std::size_t size) {
    map.resize(size);
    if (!map.flat()) trusted_from_ = epochs + tuning::task_model::untrusted_epochs;
  }

  /// Seconds per unit of work, without the device's present pace. A device that has not been timed is guessed from one
  /// that has. Zero when none has.
  [[nodiscard]] double rate(const device_table& table, std::size_t device) const {
    if (on[device].has_rate()) return on[device].model_rate();
    for (std::size_t other = 0; other < on.size(); ++other) {
      if (!on[other].has_rate()) continue;
      return on[other].model_rate() * table.devices[other].speed / table.devices[device].speed;
    }
    return 0;
  }

  [[nodiscard]] double rate_now(const device_table& table, std::size_t device) const {
    return rate(table, device) * (on[device].rate.known() ? table.devices[device].pace : 1);
  }

  /// Shares a batch's time among its items, as they took it.
  void record(const batch& done, double seconds) {
    const double scale = seconds / (done.mean_duration * static_cast<double>(done.width));
    for (const timed_range& item : done.ended)
      samples_.push_back({{item.worker, item.indices, item.seconds * scale}, done.width});
  }

  /// For a batch whose items were not timed apart.
  void record_whole(std::size_t device, range indices, double seconds, std::size_t width) {
    samples_.push_back({{device, indices, seconds}, width});
  }

  void forget_epoch() { samples_.clear(); }

  /// Folds the epoch's samples into the map and the rates. Returns whether anything changed abruptly.
  bool learn(const policy_rules& rules) {
    ++epochs;
    totals_.assign(on.size(), {});
    keep_comparable_samples();
    for (const sample& each : samples_) totals_[each.timed.worker].work_before += map.work(each.timed.indices);
    const bool remapped = rules.map_costs && learn_map();

    for (const sample& each : samples_) {
      total& sum = totals_[each.timed.worker];
      sum.work += map.work(each.timed.indices);
      sum.seconds += each.timed.seconds;
      sum.batches += 1 / static_cast<double>(each.width);
    }
    samples_.clear();

    const auto moved_far = [](const total& sum) {
      return std::abs(sum.work - sum.work_before) > tuning::task_model::far_remap * sum.work_before;
    };
    if (std::ranges::any_of(totals_, moved_far)) trusted_from_ = epochs + tuning::task_model::untrusted_epochs;
    bool abrupt = remapped;
    for (std::size_t device = 0; device < on.size(); ++device) {
      on[device].recent.settle();
      on[device].last_verdict = learn_rate(on[device], totals_[device], rules);
      abrupt = abrupt || on[device].last_verdict == verdict::shift;
    }
    return abrupt;
  }

 private:
  struct sample {
    timed_range timed;
    std::size_t width = 0;
  };

  struct total {
    std::size_t indices = 0;  // Before any sample was dropped.
    double work_before = 0;   // By the map as it was.
    double work = 0;
    double seconds = 0;
    double batches = 0;
  };

  /// Those taken with another number of streams say little about the present one. A small item that is mostly fixed
  /// cost says nothing about the rate, least of all when a trial had the rest of the share.
  void keep_comparable_samples() {
    for (const sample& each : samples_) totals_[each.timed.worker].indices += each.timed.indices.size();
    std::erase_if(samples_, [&](const sample& each) {
      const task_cost& cost = on[each.timed.worker];
      const bool is_small = each.timed.indices.size() * each.width <
                            totals_[each.timed.worker].indices / tuning::task_model::small_item_divisor;
      const double batch_seconds = each.timed.seconds * static_cast<double>(each.width);
      return each.width != cost.streams.streams() || (is_small && !cost.shows_rate(batch_seconds));
    });
  }

  bool learn_map() {
    map_samples_.clear();
    for (const sample& each : samples_) {
      const cost_line& line = on[each.timed.worker].recent;
      const bool is_small =
          each.timed.indices.size() < size() / (tuning::task_model::small_item_divisor * cost_map::most_bins);
      if (is_small || each.timed.seconds < tuning::task_model::map_shaping_fixed_costs * line.fixed()) continue;
      const double seconds = line.net(each.timed.seconds, 1 / static_cast<double>(each.width));
      map_samples_.push_back({each.timed.worker, each.timed.indices, seconds});
    }
    return map.learn(map_samples_, on.size());
  }

  static verdict learn_rate(task_cost& cost, const total& sum, const policy_rules& rules) {
    if (sum.work <= 0) {
      const bool first = !cost.rate.known() && cost.rough_rate && cost.shows_rate(cost.recent.mean_seconds());
      return first ? cost.rate.restart(cost.recent.rate()) : verdict::steady;
    }
    const double observed = std::max(cost.recent.rate_of(sum.work, sum.seconds, sum.batches), 1e-18);
    const double rescale = sum.work_before / sum.work;
    if (std::abs(std::log(rescale)) > tuning::task_model::history_breaking_remap) return cost.rate.restart(observed);
    cost.rate.scale(rescale);
    const bool was_known = cost.rate.known();
    const verdict result = rules.detect_changes ? cost.rate.observe(observed) : cost.rate.smooth(observed);
    if (result == verdict::shift && was_known) cost.streams.wake();
    return result;
  }

  std::size_t trusted_from_ = 0;
  std::vector<sample> samples_;
  std::vector<timed_range> map_samples_;
  std::vector<total> totals_;
};

}  // namespace yoke::detail

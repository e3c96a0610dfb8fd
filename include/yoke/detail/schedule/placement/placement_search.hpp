#pragma once

#include <yoke/detail/control/horizon.hpp>
#include <yoke/detail/schedule/placement/border_solver.hpp>
#include <yoke/detail/schedule/placement/epoch_forecast.hpp>
#include <yoke/detail/schedule/placement/forecast_errors.hpp>
#include <yoke/detail/schedule/placement/placement.hpp>
#include <yoke/detail/tuning/placement.hpp>

#include <algorithm>
#include <cstddef>
#include <deque>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

namespace yoke::detail {

struct candidate {
  arrangement chosen;
  placement shares;
  placement_forecast forecast = {};
  epoch_times times = {};  ///< The forecast's, with the errors that earlier ones have shown.
};

/// What a choice among candidates has to keep to.
struct move_limits {
  epochs_ahead ahead;
  double most_seconds = 0;  ///< For the sure epochs.
  double band = 0;          ///< The least relative gain to believe.

  [[nodiscard]] bool admit(const epoch_times& times) const { return times.over(ahead.sure) <= most_seconds; }
};

/// Lists placements worth comparing, with their forecasts: the best devices alone, all of them, and ever fewer.
class placement_search {
 public:
  placement_search(const schedule_context& context, const share_costs& costs, epoch_forecast& forecast,
                   const forecast_errors& errors)
      : context_(&context),
        costs_(&costs),
        forecast_(&forecast),
        errors_(&errors),
        solver_(context, costs, forecast.memories()),
        groups_(context.layout.groups.size()) {
    std::iota(groups_.begin(), groups_.end(), std::size_t{0});
    for (std::size_t device = 0; device < context.table().listed(); ++device) add_device(device);
  }

  /// Their addresses last.
  [[nodiscard]] const std::deque<candidate>& found() const { return found_; }
  [[nodiscard]] const border_solver& solver() const { return solver_; }

  /// Roughly, for the fastest device.
  [[nodiscard]] double seconds_alone() const { return std::ranges::min(devices_, {}, &device_costs::alone).alone; }

  const candidate& add(arrangement chosen, placement shares) {
    candidate made{std::move(chosen), std::move(shares)};
    // Several arrangements often come to the same shares, and a new name must not hide what those have measured.
    const auto same = std::ranges::find(found_, made.shares, &candidate::shares);
    made.forecast = same != found_.end() ? forecast_->reuse(same->forecast) : forecast_->of(made.shares);
    made.times = made.forecast.times;
    made.times.steady += errors_->of(made.chosen, made.times, forecast_->given.is_replayed);
    if (same != found_.end()) made.times.steady = std::max(made.times.steady, same->times.steady);
    return found_.emplace_back(std::move(made));
  }

  /// With its best borders.
  const candidate* try_out(const arrangement& chosen) {
    const auto is_it = [&](const candidate* each) { return each->chosen == chosen; };
    if (const auto known = std::ranges::find_if(solved_, is_it); known != solved_.end()) return *known;
    return solved_.emplace_back(&add(chosen, solver_.solve(chosen).value()));
  }

  /// The fastest device, the one with the fastest kernels, the one that ends an epoch soonest, and the best over those
  /// epochs, which it returns.
  const candidate& add_single_devices(double epochs) {
    std::ranges::sort(devices_, {}, [&](const device_costs& each) {
      return std::pair(each.move + epochs * each.alone, each.device);
    });
    const candidate* best = nullptr;
    const auto first_epoch = [](const device_costs& each) { return each.move + each.alone; };
    for (const std::size_t device :
         {devices_.front().device, std::ranges::min(devices_, {}, &device_costs::alone).device,
          std::ranges::min(devices_, {}, &device_costs::compute).device,
          std::ranges::min(devices_, {}, first_epoch).device}) {
      arrangement alone{std::vector<bool>(context_->devices()), device, std::vector<bool>(groups_.size())};
      alone.devices[device] = true;
      const candidate* const made = try_out(alone);
      if (best == nullptr || made->times.over(epochs) < best->times.over(epochs)) best = made;
    }
    return *best;
  }

  /// After add_single_devices(). From all the devices down, it drops the slowest, and then again the narrowest links.
  void add_shared(double epochs) {
    std::vector<device_costs> left = devices_;
    if (left.size() < 2) return;
    const candidate* best = try_out(arrange(left, 0));
    exchanges_ = best->forecast.exchanges;
    const auto consider = [&](const candidate* next) {
      if (next->times.over(epochs) < best->times.over(epochs)) best = next;
    };
    double factor = 0;
    for (const double other : tuning::search_for_placement::keeping_factors) {
      const candidate* const before = best;
      consider(try_both_ways(arrange(left, other), epochs));
      factor = best != before ? other : factor;
    }
    const auto may_win = [&](const std::vector<device_costs>& devices) {
      return devices.size() > 1 && epochs * ideal_seconds(devices) < least_seconds(epochs);
    };
    for (const auto measure : {&device_costs::compute, &device_costs::link}) {
      for (left = without_worst(devices_, measure); may_win(left); left = without_worst(left, measure))
        consider(try_both_ways(arrange(left, factor), epochs));
    }
    left = devices_;
    std::erase_if(left, [&](const device_costs& each) { return !best->chosen.devices[each.device]; });
    try_out(arrange(left, 0));
    for (const double other : tuning::search_for_placement::keeping_factors)
      try_both_ways(arrange(left, other), epochs);
  }

  /// Steps towards `goal` whose moves take ever less time, until one is allowed and the next is no better, or their
  /// epochs are no shorter than `steady`.
  void add_steps(const candidate& goal, double steady, const move_limits& allowed) {
    const double epochs = allowed.ahead.expected;
    const double spare = allowed.most_seconds - allowed.ahead.sure * goal.times.steady;
    double longest = goal.times.move;
    double best = allowed.admit(goal.times) ? goal.times.over(epochs) : forever;
    for (int step = 0; step < tuning::search_for_placement::most_steps; ++step) {
      longest /= tuning::search_for_placement::step_ratio;
      if (tuning::forecast::exposed_part_of_move * longest > spare) continue;
      std::optional<placement> shares = solver_.solve(goal.chosen, longest);
      if (!shares) return;
      const candidate& made = add(goal.chosen, std::move(*shares));
      if (made.times.over(epochs) > best || made.times.steady > steady) return;
      if (allowed.admit(made.times)) best = made.times.over(epochs);
    }
  }

 private:
  struct device_costs {
    std::size_t device = 0;
    double alone = 0;          // An epoch.
    double compute = 0;        // The same, if it had room for everything.
    double link = 0;           // All of the graph's bytes.
    double move = 0;           // The inputs that it lacks.
    std::vector<double> work;  // By group.
  };

  /// With and without `overlaps`, since only the forecast sees whether a late lead holds the others up. Returns the
  /// better.
  const candidate* try_both_ways(arrangement chosen, double epochs) {
    const candidate* const in_turn = try_out(chosen);
    if (!solver_.can_overlap(chosen)) return in_turn;
    chosen.overlaps = true;
    const candidate* const at_once = try_out(chosen);
    return at_once->times.over(epochs) < in_turn->times.over(epochs) ? at_once : in_turn;
  }

  void add_device(std::size_t device) {
    const device_state& state = context_->device(device);
    device_costs own{.device = device, .link = state.upload_seconds(costs_->all_bytes() + 1)};
    std::vector<std::size_t> allowed;
    for (const std::size_t group : groups_) {
      const task_group& tasks = context_->layout.groups[group];
      const bool may = context_->layout.allowed_for(tasks)[device];
      own.work.push_back(may ? costs_->load({&group, 1}, device).compute_seconds(0, 1) : forever);
      if (may) allowed.push_back(group);
    }
    const auto is_free = [&](std::size_t group) { return context_->layout.groups[group].pinned.empty(); };
    if (std::ranges::none_of(allowed, is_free)) return;
    double elsewhere = 0;
    for (const std::size_t group : groups_) elsewhere += is_forever(own.work[group]) ? seconds_elsewhere(group) : 0;
    const share_load all = costs_->load(allowed, device);
    own.alone = elsewhere + all.seconds(0, 1);
    own.compute = elsewhere + all.fixed + all.compute_seconds(0, 1);
    for (const planned_buffer& planned : context_->graph.buffers) {
      if (planned.live_in && planned.is_read_split())
        own.move += context_->table().fetch_seconds(device, *planned.data, planned.data->all());
    }
    devices_.push_back(std::move(own));
  }

  [[nodiscard]] double seconds_elsewhere(std::size_t group) const {
    const std::vector<bool>& allowed = context_->layout.allowed_for(context_->layout.groups[group]);
    double most = 0;
    for (std::size_t device = 0; device < allowed.size(); ++device) {
      if (allowed[device]) most = std::max(most, costs_->load({&group, 1}, device).seconds(0, 1));
    }
    return most;
  }

  [[nodiscard]] double least_seconds(double epochs) const {
    double least = forever;
    for (const candidate& each : found_) least = std::min(least, each.times.over(epochs));
    return least;
  }

  /// With no copies and no waits.
  static double ideal_seconds(const std::vector<device_costs>& devices, std::size_t group) {
    double speed = 0;
    for (const device_costs& each : devices)
      speed += is_forever(each.work[group]) ? 0 : 1 / std::max(each.work[group], 1e-15);
    return speed > 0 ? 1 / speed : 0;
  }

  [[nodiscard]] double ideal_seconds(const std::vector<device_costs>& devices) const {
    double seconds = 0;
    for (const std::size_t group : groups_) seconds += ideal_seconds(devices, group);
    return seconds;
  }

  static std::vector<device_costs> without_worst(std::vector<device_costs> devices, double device_costs::* measure) {
    for (std::size_t count = divide_up(devices.size(), tuning::search_for_placement::dropping_divisor); count > 0;
         --count)
      devices.erase(std::ranges::max_element(devices, {}, measure));
    return devices;
  }

  /// The first of the devices leads. The group that is most worth it is always shared, since the rest has been tried.
  [[nodiscard]] arrangement arrange(const std::vector<device_costs>& devices, double keeping_factor) const {
    arrangement made{std::vector<bool>(context_->devices()), devices.front().device, std::vector<bool>(groups_.size())};
    for (const device_costs& each : devices) made.devices[each.device] = true;
    if (keeping_factor == 0) return made;
    const double per_byte =
        std::ranges::max_element(devices, {}, &device_costs::link)->link / (costs_->all_bytes() + 1);
    constexpr double per_copy = tuning::forecast::usual_fixed_seconds + tuning::forecast::handover_seconds;
    const auto saved_over_cost = [&](std::size_t group) {
      const double cost = exchanges_[group].copies * per_copy + exchanges_[group].bytes * per_byte;
      return cost > 0 ? (devices.front().work[group] - ideal_seconds(devices, group)) / cost : forever;
    };
    for (const std::size_t group : groups_) made.kept[group] = saved_over_cost(group) < keeping_factor;
    made.kept[std::ranges::max(groups_, {}, saved_over_cost)] = false;
    return made;
  }

  const schedule_context* context_;
  const share_costs* costs_;
  epoch_forecast* forecast_;
  const forecast_errors* errors_;
  border_solver solver_;
  std::vector<std::size_t> groups_;  // All their numbers.
  std::vector<device_costs> devices_;
  std::vector<exchange_load> exchanges_;  // When all devices share every group.
  std::deque<candidate> found_;
  std::vector<const candidate*> solved_;  // Those that have the best borders for their arrangement.
};

}  // namespace yoke::detail

#pragma once

#include <yoke/detail/schedule/epoch_state.hpp>
#include <yoke/detail/schedule/forecast.hpp>
#include <yoke/detail/schedule/schedule_context.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>

namespace yoke::detail {

/// Decides how many indices a batch gets. Submitted work cannot be stolen, so a batch is a part of the time that is
/// left: long at first, short near the end, and never so short that its overhead matters.
class batch_sizer {
 public:
  batch_sizer(const schedule_context& work, const forecast& outlooks) : work_(&work), forecast_(&outlooks) {}

  /// The front of `from` to issue next. `longest` bounds it in seconds.
  [[nodiscard]] range cut(std::size_t id, std::size_t device, const pending_range& from, double longest) const {
    const task_group& group = work_->group(id);
    const range available = from.indices;
    const double weight = static_cast<double>(group.shares[device].size()) / static_cast<double>(group.size);
    const std::size_t suggested = from.border ? available.size() : suggest(id, device, available, longest);
    const std::size_t wanted = work_->chosen.item_size({device, group.size, available.size(), weight, suggested});
    const std::size_t size = std::min(wanted, under_watchdog(id, device, available));
    return with_remainder(id, available, std::max(round_down(size, group.grain), group.grain));
  }

  /// `size` indices of `available`, and the rest too if that is only a part of a grain.
  [[nodiscard]] range with_remainder(std::size_t id, range available, std::size_t size) const {
    const bool takes_all = size >= available.size() || available.size() - size < work_->group(id).grain;
    return takes_all ? available : range{available.begin, available.begin + size};
  }

 private:
  static constexpr std::size_t growth = 8;
  /// In a run that may be stopped, and so may be in the background: others get the device between its batches.
  static constexpr double longest_stoppable = 0.05;
  /// Where a stop has to wait for the batch's end. It is still hundreds of times the cost of a launch.
  static constexpr double longest_uninterrupted = 0.005;
  /// A calm device's batch is no shorter than either of these.
  static constexpr double calm_part_of_epoch = 0.03;
  static constexpr double calm_fixed_costs = 150;  // Keeping work back for thieves then costs under 1%.

  [[nodiscard]] std::size_t under_watchdog(std::size_t id, std::size_t device, range available) const {
    const double limit = work_->host.devices[device].traits.max_item_seconds;
    const task_model& model = work_->model(id);
    if (is_forever(limit)) return available.size();
    if (!model.on[device].has_rate()) return std::max<std::size_t>(model.on[device].largest * growth, 1);
    return model.map.indices_for(available, limit / 2 / model.rate_now(work_->host, device));
  }

  [[nodiscard]] bool has_rivals(std::size_t id) const {
    return work_->rules().steal && work_->group(id).pinned.empty() &&
           std::ranges::count(work_->fit.allowed[id], true) > 1;
  }

  [[nodiscard]] std::size_t suggest(std::size_t id, std::size_t device, range available, double longest) const {
    const device_state& state = work_->host.devices[device];
    const task_model& model = work_->model(id);
    const task_cost& cost = model.on[device];
    const bool nothing_to_learn = work_->host.listed() == 1 && !state.has_memory() && state.traits.max_lanes == 1;
    if (work_->stoppable)
      longest = std::min(longest, state.traits.stops_mid_item ? longest_stoppable : longest_uninterrupted);
    if (nothing_to_learn && !work_->stoppable) return available.size();
    if (cost.small_probes > 0) return 1;
    const std::size_t first_size = work_->first_size(id);
    if (!cost.has_rate()) return work_->job(id).size / first_size > 32 * work_->host.listed() ? first_size : 1;

    const double rate = model.rate_now(work_->host, device);
    const double shortest = work_->shortest_batch(id, device);
    const double seconds = std::max(shortest, std::min(target_seconds(id, device, shortest), longest));
    std::size_t size = std::max<std::size_t>(model.map.indices_for(available, seconds / rate), 1);
    size = pipelined(id, device, {available.begin, available.begin + size}, seconds);
    if (!cost.recent.separated()) {
      // What looks like the rate may be all fixed cost, and only a larger batch can tell.
      const std::size_t harmless = model.map.indices_for(available, forecast_->of(device).queued / 4 / rate);
      size = std::max(size, std::min(growth * cost.largest, harmless));
    }
    const range rest{available.begin + size, available.end};
    if (rest.size() < size / 2 && rate * model.map.work(rest) < std::max(shortest, seconds / 3))
      size = available.size();
    return cost.rate.known() ? size : std::min(size, std::max(cost.largest * growth, first_size));
  }

  /// Of a batch's copy and its computation, the shorter is exposed at one end of the pipeline. Small batches expose
  /// little and cost overhead; the square root balances the two.
  [[nodiscard]] std::size_t pipelined(std::size_t id, std::size_t device, range indices, double seconds) const {
    const device_state& state = work_->host.devices[device];
    const double shortest = work_->shortest_batch(id, device);
    const double copy = state.traits.copies_overlap ? work_->fetch_seconds(id, device, indices) : 0;
    if (copy <= shortest / 4) return indices.size();
    const double compute = work_->compute_seconds(id, device, indices);
    const double epoch = forecast_->of(device).queued * std::max(1.0, copy / compute) + forecast_->now();
    const double overhead = work_->model(id).on[device].fixed() + state.link_in.fixed();
    const double exposed = std::max(shortest, std::sqrt(epoch * overhead)) / 2;
    const double urgent = std::max(compute, work_->avoidable_fetch_seconds(id, device, indices));
    const double scale =
        std::max(std::min(exposed / std::min(copy, compute), seconds / urgent), shortest / std::max(copy, compute));
    return static_cast<std::size_t>(static_cast<double>(indices.size()) * std::min(scale, 1.0));
  }

  [[nodiscard]] double target_seconds(std::size_t id, std::size_t device, double shortest) const {
    const task_cost& cost = work_->model(id).on[device];
    const bool known = cost.rate.known();
    const forecast::outlook& own = forecast_->of(device);
    const double queued = own.queued / own.stretch;
    // Time spent on the wrong number of streams is lost, so the search for it takes short steps.
    const bool searching = cost.streams.due_trial() || (cost.streams.searching() && !known);
    const double longest = searching ? 2 * shortest : forever;
    if (!has_rivals(id)) return known ? longest : std::min(longest, queued / 4);
    const double left =
        std::min(queued, (known ? forecast_->recent_fair_finish(id) : forecast_->fair_finish(id)) - own.free_at);
    if (!known) return std::min(left / 12, longest);
    if (work_->model(id).map_is_new()) return std::min(left / 24, longest);
    const double epoch = forecast_->now() + left;
    // A device that keeps time needs no fine grain at the end.
    const bool calm = work_->settled && cost.rate.calm() && cost.streams.noise() < 0.03;
    const double shortest_calm = std::max(calm_part_of_epoch * epoch, calm_fixed_costs * cost.fixed());
    // What a sudden slowdown can waste is bounded by the work out of reach, which is two batches on a device that
    // queues ahead.
    const double committed = work_->host.devices[device].traits.queues_ahead ? left * (calm ? 0.25 : 0.2)
                                                                             : std::min(0.6 * left, 0.38 * epoch);
    // Devices that all report at the same instants would queue for the dispatcher.
    const double stagger = 1 - 0.015 * static_cast<double>(device % 8);
    return std::min(std::max(committed * stagger, calm ? shortest_calm : 0), longest);
  }

  const schedule_context* work_;
  const forecast* forecast_;
};

}  // namespace yoke::detail

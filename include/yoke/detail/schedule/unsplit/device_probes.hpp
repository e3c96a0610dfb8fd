#pragma once

#include <yoke/detail/control/deferred_schedule.hpp>
#include <yoke/detail/control/schedule_search.hpp>
#include <yoke/detail/control/task_network.hpp>
#include <yoke/detail/schedule/unsplit/believed_durations.hpp>
#include <yoke/detail/tuning/dispatch.hpp>
#include <yoke/detail/tuning/placement.hpp>

#include <algorithm>
#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

namespace yoke::detail {

/// A task that runs for one epoch on a device that the schedule leaves out.
struct probe {
  std::size_t rank = 0;
  std::size_t device = 0;
  double cost = 0;  ///< In seconds.
};

/// Chooses probes, since only a timing can show that a device deserves more, and keeps their cost within a budget.
class device_probes {
 public:
  device_probes(const task_network& network, const believed_durations& durations, const deferred_schedule& later)
      : network_(&network), durations_(&durations), later_(&later) {}

  /// The graph has run that long.
  void earn(double seconds) { earned_ += tuning::search::time_for_probes * seconds; }

  /// A rating may be far off, so devices that have never been timed get a task, first those that promise most for their
  /// cost. The `sure_seconds` of the epochs to come pay for that. A probe that `is_awaited` is put off.
  template <class IsAwaited>
  std::optional<probe> for_untimed(double sure_seconds, IsAwaited is_awaited) {
    // A GPU's first item also loads its code, so a probe is paid for once and may run twice.
    if (const auto last = std::exchange(last_untimed_, std::nullopt); last && !durations_->is_timed_on(last->device))
      return last;
    std::vector<probe> untimed;
    for (std::size_t device = 0; device < network_->devices(); ++device) {
      if (durations_->is_timed_on(device)) continue;
      if (const std::optional<probe> cheapest = cheapest_on(device)) untimed.push_back(*cheapest);
    }
    std::ranges::sort(untimed, {}, [this](const probe& each) {
      return std::pair(each.cost / network_->speed_parts[each.device], each.device);
    });
    for (const probe& each : untimed) {
      if (!is_awaited(each) && each.cost <= earned_ + tuning::planner::time_for_untimed * sure_seconds &&
          most_gain(each.device) >= tuning::planner::gain_over_probe * each.cost)
        return last_untimed_ = pay(each);
    }
    return std::nullopt;
  }

  /// It may have become faster.
  std::optional<probe> for_unused(std::size_t device) {
    const std::optional<probe> chosen = cheapest_on(device);
    return chosen && chosen->cost <= earned_ ? std::optional(pay(*chosen)) : std::nullopt;
  }

  /// With the rows that it would need. Nothing when the device may run no task.
  [[nodiscard]] std::optional<probe> cheapest_on(std::size_t device) const {
    std::optional<probe> cheapest;
    for (std::size_t rank = 0; rank < network_->tasks(); ++rank) {
      const double there = network_->seconds_of(rank)[device];
      if (!network_->placed[rank] || there == task_network::cannot) continue;
      const double lost =
          std::max(there - std::ranges::min(network_->seconds_of(rank)), tuning::planner::least_part_of_probe * there);
      const double cost = lost + network_->detour_seconds(rank, device);
      if (!cheapest || cost < cheapest->cost) cheapest = {rank, device, cost};
    }
    return cheapest;
  }

 private:
  /// What the epochs to come would save, after the move, if the device were as fast as its rating leaves possible.
  [[nodiscard]] double most_gain(std::size_t device) const {
    const auto price = [](const task_network& network) {
      schedule_search search;
      search.improve(network, 1);
      return (search.best().price(network) + search.best().value) * network.epochs;
    };
    task_network hoped = later_->with_prefetch();
    std::ranges::fill(hoped.values, 0.0F);
    const double before = price(hoped);
    for (std::size_t cell = device; cell < hoped.seconds.size(); cell += hoped.devices()) {
      if (hoped.placed[cell / hoped.devices()] && hoped.seconds[cell] != task_network::cannot)
        hoped.seconds[cell] /= static_cast<float>(tuning::planner::widest_misrating);
    }
    return before - price(hoped);
  }

  probe pay(probe chosen) {
    earned_ = std::min(earned_ - chosen.cost, 0.0);
    return chosen;
  }

  const task_network* network_;
  const believed_durations* durations_;
  const deferred_schedule* later_;
  std::optional<probe> last_untimed_;
  double earned_ = 0;  // In seconds.
};

}  // namespace yoke::detail

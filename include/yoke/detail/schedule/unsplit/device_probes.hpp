#pragma once

#include <yoke/detail/control/schedule_search.hpp>
#include <yoke/detail/control/task_network.hpp>
#include <yoke/detail/schedule/unsplit/network_builder.hpp>
#include <yoke/detail/tuning/dispatch.hpp>
#include <yoke/detail/tuning/placement.hpp>
#include <yoke/detail/util/finite.hpp>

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
};

/// Chooses probes, since only a timing can show that a device deserves more, and keeps their cost within a budget.
class device_probes {
 public:
  device_probes(const task_network& network, const network_builder& builder) : network_(&network), builder_(&builder) {}

  /// The graph has run that long.
  void earn(double seconds) { earned_ += tuning::search::time_for_probes * seconds; }

  /// A rating may be far off, so devices that have never been timed get a task, the most promising first. The
  /// `sure_seconds` of the epochs to come pay for that.
  std::optional<probe> for_untimed(double sure_seconds) {
    std::vector<std::size_t> untimed;
    for (std::size_t device = 0; device < network_->devices(); ++device) {
      if (!builder_->durations().is_timed_on(device)) untimed.push_back(device);
    }
    std::ranges::sort(untimed, {},
                      [this](std::size_t device) { return std::pair(-network_->speed_parts[device], device); });
    for (const std::size_t device : untimed) {
      const auto [rank, cost] = cheapest_on(device);
      if (cost <= earned_ + tuning::planner::time_for_untimed * sure_seconds &&
          most_gain(device) >= tuning::planner::gain_over_probe * cost)
        return pay({rank, device}, cost);
    }
    return std::nullopt;
  }

  /// It may have become faster.
  std::optional<probe> for_unused(std::size_t device) {
    const auto [rank, cost] = cheapest_on(device);
    return cost <= earned_ ? std::optional(pay({rank, device}, cost)) : std::nullopt;
  }

 private:
  /// The task that costs least to try on a device, with the rows that it would need, and that cost.
  [[nodiscard]] std::pair<std::size_t, double> cheapest_on(std::size_t device) const {
    std::pair<std::size_t, double> cheapest{0, forever};
    for (std::size_t rank = 0; rank < network_->tasks(); ++rank) {
      const double cost = network_->seconds_of(rank)[device] + builder_->move_seconds(rank, device);
      if (network_->placed[rank] && cost < cheapest.second) cheapest = {rank, cost};
    }
    return cheapest;
  }

  /// What the epochs to come would save, after the move, if the device were as fast as its rating leaves possible.
  [[nodiscard]] double most_gain(std::size_t device) const {
    const auto price = [](const task_network& network) {
      schedule_search search;
      search.improve(network, 1);
      return (search.best().price(network) + search.best().value) * network.epochs;
    };
    task_network hoped = *network_;
    std::ranges::fill(hoped.values, 0.0F);
    const double before = price(hoped);
    for (std::size_t cell = device; cell < hoped.seconds.size(); cell += hoped.devices()) {
      if (hoped.placed[cell / hoped.devices()] && hoped.seconds[cell] != task_network::cannot)
        hoped.seconds[cell] /= static_cast<float>(tuning::planner::widest_misrating);
    }
    return before - price(hoped);
  }

  probe pay(probe chosen, double cost) {
    earned_ = std::min(earned_ - cost, 0.0);
    return chosen;
  }

  const task_network* network_;
  const network_builder* builder_;
  double earned_ = 0;  // In seconds.
};

}  // namespace yoke::detail

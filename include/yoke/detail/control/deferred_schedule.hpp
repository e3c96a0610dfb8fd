#pragma once

#include <yoke/detail/control/list_schedule.hpp>
#include <yoke/detail/control/resident_sets.hpp>
#include <yoke/detail/control/schedule_search.hpp>
#include <yoke/detail/control/task_network.hpp>
#include <yoke/detail/tuning/placement.hpp>
#include <yoke/detail/util/finite.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace yoke::detail {

/// The schedule to take once idle devices have prefetched its constant rows. Waiting for those is cheaper than stalling
/// for them, so the present schedule keeps off such a device until it has them all.
class deferred_schedule {
 public:
  explicit deferred_schedule(const task_network& network) : network_(&network) {}

  /// Null when no idle device lacks a constant row.
  [[nodiscard]] const list_schedule* best() const { return is_open_ ? &search_.best() : nullptr; }
  /// With the moves that a prefetch could make at their lower price.
  [[nodiscard]] const task_network& with_prefetch() const { return is_open_ ? with_prefetch_ : *network_; }
  /// Without the devices that are being waited for.
  [[nodiscard]] const task_network& meanwhile() const { return is_waiting_ ? meanwhile_ : *network_; }

  void note_news() { search_.note_news(); }

  /// After the network has changed. The `idle` devices can prefetch. `present` is empty before the first epoch.
  void plan(const std::vector<bool>& idle, const list_schedule& present) {
    is_open_ = is_waiting_ = false;
    present.entries.empty() ? plan_first(idle) : plan_after(idle, present.seconds);
  }

 private:
  /// Rows that one epoch's gain repays are not waited for.
  void plan_after(std::vector<bool> idle, double present_seconds) {
    const std::size_t devices = network_->devices();
    for (std::size_t device = 0; device < devices; ++device)
      idle[device] = idle[device] && !network_->is_fed_by_peers(device);
    for (std::size_t cell = 0; cell < network_->fetch_seconds.size(); ++cell) {
      if (!idle[cell % devices] || !network_->lacks_constant(cell / devices, cell % devices)) continue;
      if (!is_open_) with_prefetch_ = *network_;
      is_open_ = true;
      with_prefetch_.fetch_seconds[cell] *= static_cast<float>(tuning::prefetch::price_over_a_stall);
    }
    if (!is_open_) return;
    std::ranges::fill(with_prefetch_.values, 0.0F);
    search_.improve(with_prefetch_, 1);
    const double gain = std::max(present_seconds - search_.best().seconds, 0.0);
    for (std::size_t device = 0; device < devices; ++device) {
      if (idle[device] && missing_seconds(device) > gain) wait_for(device);
    }
  }

  /// One device may run every task while the others prefetch, if that beats stalling for the best schedule.
  void plan_first(std::vector<bool> idle) {
    const auto is_constant = &task_network::resident::is_constant;
    if (std::ranges::count(idle, true) < 2 || std::ranges::none_of(network_->residents, is_constant)) return;
    schedule_search direct;
    direct.improve(*network_, 1);
    std::optional<std::size_t> chosen;
    double least = (1 - tuning::prefetch::least_gain_alone) * direct.best().price(*network_) * network_->epochs;
    for (std::size_t device = 0; device < idle.size(); ++device) {
      const double seconds = idle[device] ? seconds_by_way_of(device, direct.best()) : forever;
      if (seconds >= least) continue;
      least = seconds;
      chosen = device;
    }
    if (!chosen) return;
    idle[*chosen] = false;
    plan_after(idle, /*present_seconds=*/0);
    for (std::size_t device = 0; device < idle.size(); ++device) {
      if (idle[device]) wait_for(device);
    }
  }

  [[nodiscard]] double missing_seconds(std::size_t device) const {
    double seconds = 0;
    for (const std::uint32_t resident : network_->constants_of(search_.best().tasks_on(*network_, device), device))
      seconds += network_->fetch_seconds[resident * network_->devices() + device];
    return seconds;
  }

  /// Only for the tasks that some other device can run.
  void wait_for(std::size_t device) {
    if (!is_waiting_) meanwhile_ = *network_;
    is_waiting_ = true;
    for (std::size_t task = 0; task < meanwhile_.tasks(); ++task) {
      const auto barred = std::ranges::count(meanwhile_.seconds_of(task), task_network::cannot);
      if (meanwhile_.placed[task] && static_cast<std::size_t>(barred) + 1 < meanwhile_.devices())
        meanwhile_.seconds[task * meanwhile_.devices() + device] = task_network::cannot;
    }
  }

  /// Of all the epochs, when the device runs them alone until the others have their rows for `goal`.
  [[nodiscard]] double seconds_by_way_of(std::size_t device, const list_schedule& goal) const {
    resident_sets held;
    held.clear(*network_);
    double epoch = 0;
    bool runs_any = false;
    for (std::size_t task = 0; task < network_->tasks(); ++task) {
      if (!network_->placed[task]) continue;
      const std::span<const float> seconds = network_->seconds_of(task);
      const bool runs = seconds[device] != task_network::cannot;
      epoch += runs ? seconds[device] : std::ranges::min(seconds);
      if (runs) held.add(*network_, task, device);
      runs_any = runs_any || runs;
    }
    if (!runs_any || held.overflows(*network_, device)) return forever;
    const double arrival = (goal.move_seconds - held.move_seconds()) / epoch;
    const double alone = std::min(std::max(arrival, 1.0), network_->epochs);
    return held.move_seconds() + alone * epoch + (network_->epochs - alone) * goal.seconds;
  }

  const task_network* network_;
  task_network with_prefetch_;
  task_network meanwhile_;
  schedule_search search_;
  bool is_open_ = false;
  bool is_waiting_ = false;
};

}  // namespace yoke::detail

#pragma once

#include <yoke/detail/schedule/run_info.hpp>

#include <algorithm>
#include <cstddef>
#include <span>
#include <vector>

namespace yoke::detail {

inline double useful_seconds(const device_report& device) {
  const device_evidence& own = device.evidence;
  return std::max(0.0, device.busy_seconds - own.overhead_seconds - own.spare_seconds - own.narrow_seconds);
}

/// Each device's part of their joint speed. Without weights it goes by the indices that they got through.
inline std::vector<double> speed_parts(std::span<const device_report> devices) {
  double given = 0;
  for (const device_report& each : devices) given += each.evidence.weight;
  std::vector<double> parts;
  double total = 0;
  for (const device_report& each : devices) {
    const double seen = each.busy_seconds > 0 ? static_cast<double>(each.indices) / each.busy_seconds : 0;
    total += parts.emplace_back(given > 0 ? each.evidence.weight : seen);
  }
  for (double& part : parts) part = total > 0 ? part / total : 1 / static_cast<double>(parts.size());
  return parts;
}

/// Where a run's time went. A device's second counts by its part of the joint speed, so the fields add up to the run.
struct losses {
  double ideal = 0;  ///< The run, had every device been computing all the time.
  double copies = 0;
  double unsplit = 0;
  double narrow = 0;
  double other_runs = 0;
  double imbalance = 0;
  double overhead = 0;
  double predicate = 0;
  double exchange = 0;
  double tracing = 0;
  double setting_up = 0;
};

/// Totals do not show what a device was waiting for at each moment, so its idle time goes to the causes in turn, each
/// taking no more than it can explain.
inline losses find_losses(double seconds, std::span<const device_report> devices, const run_info& info) {
  const auto take = [](double& pool, double most) {
    const double taken = std::max(0.0, std::min(pool, most));
    pool -= taken;
    return taken;
  };
  losses lost;
  lost.setting_up = seconds;
  lost.predicate = take(lost.setting_up, info.predicate_seconds);
  lost.exchange = take(lost.setting_up, info.exchange_seconds);
  lost.tracing = take(lost.setting_up, info.trace_seconds);
  const double in_epochs = take(lost.setting_up, info.epoch_seconds > 0 ? info.epoch_seconds : seconds);

  double busiest = 0;  // In split tasks.
  double most_copying = 0;
  double all_unsplit = info.host_task_seconds;
  for (const device_report& each : devices) {
    busiest = std::max(busiest, each.busy_seconds - each.evidence.unsplit_seconds);
    most_copying = std::max(most_copying, each.copy_seconds);
    all_unsplit += each.evidence.unsplit_seconds;
  }
  const double only_unsplit = std::min(all_unsplit, in_epochs - busiest);

  const std::vector<double> parts = speed_parts(devices);
  for (std::size_t i = 0; i < devices.size(); ++i) {
    const device_report& device = devices[i];
    const device_evidence& own = device.evidence;
    double idle = in_epochs;
    lost.ideal += parts[i] * take(idle, useful_seconds(device));
    lost.overhead += parts[i] * take(idle, own.overhead_seconds);
    lost.unsplit += parts[i] * take(idle, own.spare_seconds);
    lost.narrow += parts[i] * take(idle, own.narrow_seconds);
    lost.other_runs += parts[i] * take(idle, own.queued_seconds);
    const double copying = take(idle, device.copy_seconds);
    lost.unsplit += parts[i] * take(idle, only_unsplit - own.unsplit_seconds);
    lost.imbalance += parts[i] * take(idle, busiest - (device.busy_seconds - own.unsplit_seconds));
    lost.copies += parts[i] * (copying + take(idle, most_copying - copying));
    lost.overhead += parts[i] * idle;
  }
  return lost;
}

}  // namespace yoke::detail

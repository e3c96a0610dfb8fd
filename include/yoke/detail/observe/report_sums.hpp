#pragma once

#include <yoke/detail/observe/losses.hpp>
#include <yoke/detail/schedule/run_info.hpp>

#include <algorithm>
#include <cstddef>
#include <span>
#include <utility>
#include <vector>

// For a layer that makes one report of several runs, or of several hosts.
namespace yoke::detail {

/// Adds a later run on the same device.
inline void add_run(device_report& total, const device_report& later) {
  const device_report before = std::exchange(total, later);
  total.indices += before.indices;
  total.items += before.items;
  total.steals += before.steals;
  total.busy_seconds += before.busy_seconds;
  total.copy_seconds += before.copy_seconds;
  total.bytes_in += before.bytes_in;
  total.bytes_out += before.bytes_out;
  total.evidence.overhead_seconds += before.evidence.overhead_seconds;
  total.evidence.unsplit_seconds += before.evidence.unsplit_seconds;
  total.evidence.spare_seconds += before.evidence.spare_seconds;
  total.evidence.narrow_seconds += before.evidence.narrow_seconds;
  total.evidence.queued_seconds += before.evidence.queued_seconds;
  total.evidence.barred_seconds += before.evidence.barred_seconds;
  total.evidence.weight += before.evidence.weight;
}

/// Adds a later run, which began in epoch `epoch` of the whole.
inline void add_run(run_info& total, const run_info& later, std::size_t epoch) {
  total.epoch_seconds += later.epoch_seconds;
  total.predicate_seconds += later.predicate_seconds;
  total.exchange_seconds += later.exchange_seconds;
  total.host_task_seconds += later.host_task_seconds;
  total.trace_seconds += later.trace_seconds;
  total.replayed_epochs += later.replayed_epochs;
  total.replayed_passes += later.replayed_passes;
  total.meet_task(later.longest_task, later.longest_task_seconds);
  total.pinned = total.pinned || later.pinned;
  total.fixed_policy = total.fixed_policy || later.fixed_policy;
  total.retune_count += later.retune_count - later.retunes.size();
  for (retune_report each : later.retunes) {
    each.epoch += epoch;
    total.add_retune(std::move(each));
  }
}

/// Turns the weights of one host's devices into indices a second, which compare with another host's.
inline void weigh_by_indices(std::span<device_report> devices) {
  const std::vector<double> parts = speed_parts(devices);
  double indices = 0;
  double ideal = 0;
  for (std::size_t i = 0; i < devices.size(); ++i) {
    indices += static_cast<double>(devices[i].indices);
    ideal += parts[i] * std::max(0.0, devices[i].busy_seconds - devices[i].evidence.unsplit_seconds);
  }
  for (std::size_t i = 0; i < devices.size(); ++i)
    devices[i].evidence.weight = ideal > 0 ? parts[i] * indices / ideal : 0;
}

}  // namespace yoke::detail

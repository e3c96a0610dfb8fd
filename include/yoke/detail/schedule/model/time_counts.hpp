#pragma once

#include <yoke/detail/graph/task.hpp>
#include <yoke/detail/schedule/device_table.hpp>
#include <yoke/detail/schedule/run_info.hpp>
#include <yoke/detail/tuning/dispatch.hpp>

#include <algorithm>
#include <cstddef>

// Where the time of each batch went, for the report.
namespace yoke::detail {

/// Tasks on a CPU's other lanes overlap, and count once. A wait for other runs does not count. Returns what was added.
inline double count_busy_time(device_state& state, const batch& done, double seconds) {
  const double fresh =
      state.traits.task_lanes > 1 ? std::clamp(done.mean_end - state.busy_until, 0.0, seconds) : seconds;
  const double busy = std::min(fresh, std::max(seconds - done.queued_seconds, 0.0));
  state.counters.busy_seconds += busy;
  state.counters.evidence.queued_seconds += fresh - busy;
  state.busy_until = std::max(state.busy_until, done.mean_end);
  return busy;
}

inline void count_overhead(device_report& counters, double seconds) {
  counters.evidence.overhead_seconds = std::min(counters.evidence.overhead_seconds + seconds, counters.busy_seconds);
}

/// A split task wastes its fixed cost, and on a CPU the threads that get none of its indices or end early.
inline void count_split_time(device_state& state, const batch& done, double seconds, double fixed) {
  const bool beside_unsplit = !state.beside.empty() || done.first_start < state.busy_until;  // Those have the threads.
  const double busy = count_busy_time(state, done, seconds);
  const auto threads = static_cast<double>(state.traits.item_threads);
  const double idle = threads > 1 ? busy - done.thread_seconds / threads : 0;
  const double overhead = std::min(busy, seconds < tuning::report::too_short_to_spread ? std::max(fixed, idle) : fixed);
  count_overhead(state.counters, overhead);
  device_evidence& evidence = state.counters.evidence;
  (beside_unsplit ? evidence.spare_seconds : evidence.narrow_seconds) += std::max(idle - overhead, 0.0);
}

inline void count_barred_time(device_table& table, const task& job, double seconds) {
  if (job.limits.devices.empty() && job.limits.ratios.empty()) return;
  for (std::size_t device = 0; device < table.listed(); ++device) {
    if (job.limits.bar(device)) table.devices[device].counters.evidence.barred_seconds += seconds;
  }
}

/// An unsplit task uses one lane, however many the device has.
inline void count_unsplit_time(device_table& table, device_state& state, const task& job, const batch& done,
                               double seconds) {
  device_evidence& evidence = state.counters.evidence;
  const double busy = count_busy_time(state, done, seconds);
  const double running = seconds - done.queued_seconds;
  const auto lanes = static_cast<double>(state.traits.task_lanes);
  const double spare = busy - running / lanes;
  if (!job.members.empty()) {  // Fused, since its members are tiny.
    evidence.overhead_seconds += spare;
    return;
  }
  evidence.unsplit_seconds += busy;
  evidence.spare_seconds += spare;
  // The sum leaves out the longest, which no second device would shorten.
  count_barred_time(table, job, std::min(running, table.longest_seconds) / lanes);
  if (running <= table.longest_seconds) return;
  table.longest_task = &job;
  table.longest_seconds = running;
}

}  // namespace yoke::detail

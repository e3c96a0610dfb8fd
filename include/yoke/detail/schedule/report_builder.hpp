#pragma once

#include <yoke/detail/schedule/dispatcher.hpp>
#include <yoke/detail/schedule/run_info.hpp>
#include <yoke/detail/schedule/schedule_context.hpp>
#include <yoke/detail/schedule/time_counts.hpp>

#include <cstddef>
#include <utility>
#include <vector>

namespace yoke::detail {

/// Notes, after each epoch of one graph, what a report needs in order to explain it.
class report_builder {
 public:
  /// From the graph as the user made it, since fused tasks do not tell the user's limits from a device's.
  [[gnu::cold]] void start_from(const schedule_context& work) {
    barriers_.resize(work.host.listed());
    for (std::size_t device = 0; device < barriers_.size(); ++device) barriers_[device] = barrier(work, device);
    pinned_ = false;
    for (const task_group& group : work.fit.groups) pinned_ = pinned_ || !group.pinned.empty();
  }

  /// `epoch` counts from the run's start.
  void add_epoch(const dispatcher& schedule, std::size_t epoch, double seconds, run_info& info) const {
    const schedule_context& work = schedule.work();
    info.epoch_seconds += seconds;
    if (work.host.longest_task != nullptr) info.meet_task(work.host.longest_task->name, work.host.longest_seconds);
    for (std::size_t device = 0; device < barriers_.size(); ++device) {
      device_state& state = work.host.devices[device];
      state.counters.evidence.overflows = state.resident < 1;
    }
    if (barriers_.size() > 1) add_sharing(schedule, epoch, seconds, info);
  }

 private:
  static idle_reason barrier(const schedule_context& work, std::size_t device) {
    idle_reason found = idle_reason::none;
    for (std::size_t id = 0; id < work.graph.tasks.size(); ++id) {
      const task& job = work.job(id);
      if (job.internal || job.opens || job.size == 0) continue;
      if (work.fit.allowed[id][device]) return idle_reason::none;
      const bool limited = job.host_only || job.limits.bar(device);
      found = limited && found != idle_reason::unable ? idle_reason::limited : idle_reason::unable;
    }
    return found;
  }

  void add_sharing(const dispatcher& schedule, std::size_t epoch, double seconds, run_info& info) const {
    const schedule_context& work = schedule.work();
    info.pinned = pinned_;
    info.fixed_policy = !work.rules().retune;
    for (const split_move& move : schedule.moves()) add_retune(work, move, epoch, info);
    for (const std::size_t id : work.split_tasks) weigh_by_task(work, id);
    if (work.split_tasks.empty()) weigh_by_hints(work, seconds);
    bool any_used = false;
    for (std::size_t device = 0; device < barriers_.size(); ++device) any_used = any_used || schedule.has_used(device);
    for (std::size_t device = 0; device < barriers_.size(); ++device)
      work.host.devices[device].counters.evidence.left_out =
          any_used ? idle_reason_of(schedule, device) : barriers_[device];
  }

  [[gnu::cold]] static void add_retune(const schedule_context& work, const split_move& move, std::size_t epoch,
                                       run_info& info) {
    const task_group& group = *move.group;
    retune_report made{epoch, work.job(group.tasks.front()).name, move.reason, std::vector<double>(work.host.listed())};
    for (std::size_t device = 0; device < made.shares.size(); ++device)
      made.shares[device] = static_cast<double>(group.shares[device].size()) / static_cast<double>(group.size);
    info.add_retune(std::move(made));
  }

  /// Shares out the task's ideal time by speed, so that long tasks count for more.
  void weigh_by_task(const schedule_context& work, std::size_t id) const {
    const task_model& model = work.model(id);
    const auto speed = [&](std::size_t device) {
      const double rate = work.fit.allowed[id][device] ? model.rate(work.host, device) : 0;
      return rate > 0 ? 1 / rate : 0;
    };
    double joint = 0;
    for (std::size_t device = 0; device < barriers_.size(); ++device) joint += speed(device);
    if (joint == 0) return;
    const double ideal = static_cast<double>(work.records[id].passes) * model.map.work(work.job(id).indices()) / joint;
    count_barred_time(work.host, work.job(id), ideal);
    for (std::size_t device = 0; device < barriers_.size(); ++device)
      work.host.devices[device].counters.evidence.weight += ideal * speed(device) / joint;
  }

  /// Unsplit tasks are not timed on every device, so they do not compare speeds.
  void weigh_by_hints(const schedule_context& work, double seconds) const {
    for (std::size_t device = 0; device < barriers_.size(); ++device) {
      device_state& state = work.host.devices[device];
      if (barriers_[device] == idle_reason::none) state.counters.evidence.weight += seconds * state.traits.speed_hint;
    }
  }

  [[nodiscard]] idle_reason idle_reason_of(const dispatcher& schedule, std::size_t device) const {
    const schedule_context& work = schedule.work();
    if (barriers_[device] != idle_reason::none) return barriers_[device];
    if (schedule.has_used(device) && !only_probed(work, device)) return idle_reason::none;
    if (!work.rules().weights.empty() && work.rules().weights[device] == 0 && !work.rules().retune)
      return idle_reason::no_weight;
    return schedule.keeps_to_one_device() ? idle_reason::faster_alone : idle_reason::no_gain;
  }

  static bool only_probed(const schedule_context& work, std::size_t device) {
    constexpr double largest_probe = 0.02;
    const double share = work.host.devices[device].counters.share;
    if (share == 0 || share > largest_probe || work.split_tasks.empty()) return false;
    bool planned = false;
    for (const task_group& group : work.fit.groups) planned = planned || !group.shares[device].empty();
    return !planned;
  }

  std::vector<idle_reason> barriers_;  // For each of the user's devices: why no task may run there.
  bool pinned_ = false;
};

/// Completes the counters of all a machine's devices, and keeps those of the user's.
inline void close_accounts(const device_table& host, std::vector<device_report>& counters, run_info& info) {
  if (counters.size() > host.listed()) info.host_task_seconds = counters.back().evidence.unsplit_seconds;
  counters.resize(host.listed());
  for (std::size_t i = 0; i < counters.size(); ++i) host.devices[i].describe(counters[i]);
}

}  // namespace yoke::detail

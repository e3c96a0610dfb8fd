#pragma once

#include <yoke/detail/schedule/dispatcher.hpp>
#include <yoke/detail/schedule/model/time_counts.hpp>
#include <yoke/detail/schedule/run_info.hpp>
#include <yoke/detail/schedule/schedule_context.hpp>
#include <yoke/detail/tuning/dispatch.hpp>

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

namespace yoke::detail {

/// Notes, after each epoch of one graph, what a report needs in order to explain it.
class report_builder {
 public:
  /// From the graph as the user made it, since fused tasks do not tell the user's limits from a device's.
  [[gnu::cold]] void start_from(const schedule_context& context) {
    barriers_.resize(context.table().listed());
    for (std::size_t device = 0; device < barriers_.size(); ++device) barriers_[device] = barrier(context, device);
    pinned_ = false;
    for (const task_group& group : context.layout.groups) pinned_ = pinned_ || !group.pinned.empty();
  }

  /// `epoch` counts from the run's start.
  void add_epoch(const dispatcher& schedule, device_table& table, std::size_t epoch, std::size_t count, double seconds,
                 run_info& info) const {
    const schedule_context& context = schedule.context();
    info.epoch_seconds += seconds;
    if (context.table().longest_task != nullptr)
      info.meet_task(context.table().longest_task->name, context.table().longest_seconds);
    for (std::size_t device = 0; device < barriers_.size(); ++device) {
      device_state& state = table.devices[device];
      state.counters.evidence.overflows = state.resident < 1;
    }
    if (barriers_.size() > 1) add_sharing(schedule, table, epoch, count, seconds, info);
  }

 private:
  static idle_reason barrier(const schedule_context& context, std::size_t device) {
    idle_reason found = idle_reason::none;
    for (std::size_t id = 0; id < context.graph.tasks.size(); ++id) {
      const task& job = context.job(id);
      if (job.internal || job.opens || job.size == 0) continue;
      if (context.layout.allowed[id][device]) return idle_reason::none;
      const bool limited = job.host_only || job.limits.bar(device);
      found = limited && found != idle_reason::unable ? idle_reason::limited : idle_reason::unable;
    }
    return found;
  }

  void add_sharing(const dispatcher& schedule, device_table& table, std::size_t epoch, std::size_t count,
                   double seconds, run_info& info) const {
    const schedule_context& context = schedule.context();
    info.pinned = pinned_;
    info.alone = schedule.alone();
    info.alone.seconds /= static_cast<double>(std::max<std::size_t>(context.graph.epoch_ends.size(), 1));
    info.fixed_policy = !context.rules().retune;
    for (const split_move& move : schedule.moves()) add_retune(context, move, epoch, info);
    for (const std::size_t id : context.split_tasks) weigh_by_task(context, table, id, count);
    if (context.split_tasks.empty()) weigh_by_hints(table, seconds);
    bool any_used = false;
    for (std::size_t device = 0; device < barriers_.size(); ++device) any_used = any_used || schedule.has_used(device);
    for (std::size_t device = 0; device < barriers_.size(); ++device) {
      table.devices[device].counters.evidence.left_out =
          any_used ? idle_reason_of(schedule, device) : barriers_[device];
    }
  }

  [[gnu::cold]] static void add_retune(const schedule_context& context, const split_move& move, std::size_t epoch,
                                       run_info& info) {
    const task_group& group = *move.group;
    retune_report made{epoch, context.job(group.tasks.front()).name, move.reason,
                       std::vector<double>(context.table().listed())};
    for (std::size_t device = 0; device < made.shares.size(); ++device)
      made.shares[device] = static_cast<double>(group.shares[device].size()) / static_cast<double>(group.size);
    info.add_retune(std::move(made));
  }

  /// Shares out the task's ideal time by speed, so that long tasks count for more.
  void weigh_by_task(const schedule_context& context, device_table& table, std::size_t id, std::size_t epochs) const {
    const task_model& model = context.model(id);
    const auto speed = [&](std::size_t device) {
      const double rate = context.layout.allowed[id][device] ? model.rate(context.table(), device) : 0;
      return rate > 0 ? 1 / rate : 0;
    };
    double joint = 0;
    for (std::size_t device = 0; device < barriers_.size(); ++device) joint += speed(device);
    if (joint == 0) return;
    const double ideal =
        static_cast<double>(epochs * context.records[id].passes) * model.map.work(context.job(id).indices()) / joint;
    count_barred_time(table, context.job(id), ideal);
    for (std::size_t device = 0; device < barriers_.size(); ++device)
      table.devices[device].counters.evidence.weight += ideal * speed(device) / joint;
  }

  /// Unsplit tasks are not timed on every device, so they do not compare speeds.
  void weigh_by_hints(device_table& table, double seconds) const {
    for (std::size_t device = 0; device < barriers_.size(); ++device) {
      device_state& state = table.devices[device];
      if (barriers_[device] == idle_reason::none) state.counters.evidence.weight += seconds * state.traits.speed_hint;
    }
  }

  [[nodiscard]] idle_reason idle_reason_of(const dispatcher& schedule, std::size_t device) const {
    const schedule_context& context = schedule.context();
    if (barriers_[device] != idle_reason::none) return barriers_[device];
    if (schedule.has_used(device) && !only_probed(context, device)) return idle_reason::none;
    if (!context.rules().weights.empty() && context.rules().weights[device] == 0 && !context.rules().retune)
      return idle_reason::no_weight;
    const idle_reason planned = schedule.plans().left_out(device);
    return planned != idle_reason::none ? planned : idle_reason::no_gain;
  }

  static bool only_probed(const schedule_context& context, std::size_t device) {
    const double share = context.device(device).counters.share;
    if (share == 0 || share > tuning::report::largest_probe || context.split_tasks.empty()) return false;
    bool planned = false;
    for (const task_group& group : context.layout.groups) planned = planned || !group.shares[device].empty();
    return !planned;
  }

  std::vector<idle_reason> barriers_;  // For each of the user's devices: why no task may run there.
  bool pinned_ = false;
};

/// Completes the counters of all the devices, and keeps those of the user's.
inline void close_accounts(const device_table& table, run_totals& totals) {
  std::vector<device_report>& counters = totals.devices;
  if (counters.size() > table.listed()) totals.info.host_task_seconds = counters.back().evidence.unsplit_seconds;
  counters.resize(table.listed());
  for (std::size_t i = 0; i < counters.size(); ++i) table.devices[i].describe(counters[i]);
}

}  // namespace yoke::detail

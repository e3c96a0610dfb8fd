#pragma once

#include <yoke/detail/schedule/snapshot.hpp>
#include <yoke/detail/schedule/split/feeder.hpp>
#include <yoke/detail/schedule/unsplit/list_scheduler.hpp>
#include <yoke/detail/schedule/unsplit/processor_queues.hpp>
#include <yoke/detail/tuning/dispatch.hpp>
#include <yoke/detail/tuning/estimation.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>

namespace yoke::detail {

/// An unsplit task, and where it is to run.
struct task_choice {
  std::size_t task = 0;
  std::size_t processor = 0;
  std::size_t device = 0;
  std::size_t lane = 0;
  double start = 0;  ///< Expected, as is the next.
  double seconds = 0;
};

/// Chooses unsplit tasks for processors. While tasks take as long as was planned, each processor keeps to its planned
/// queue, even if that means waiting. Otherwise it takes the first of its tasks that is ready, and with none it steals.
class placer {
 public:
  placer(const snapshot& state, const list_scheduler& schedule, const processor_queues& queues)
      : context_(state.context),
        epoch_(state.epoch),
        outlooks_(state.outlooks),
        schedule_(&schedule),
        queues_(&queues),
        feeder_(state) {}

  /// The next of the processor's own tasks, if it should be issued now.
  [[nodiscard]] std::optional<task_choice> choose(std::size_t own) const {
    if (!has_room(own)) return std::nullopt;
    const processor_queue& queue = queue_of(own);
    const bool on_schedule = queues_->on_schedule();
    std::size_t id = 0;
    if (!on_schedule && !queue.ready.empty()) {
      id = schedule_->by_position[queue.ready.first()];
    } else {
      if (queue.next == schedule_->planned_queue[own].size()) return std::nullopt;
      id = schedule_->planned_queue[own][queue.next];
      if (!queues_->is_waiting(id) && !can_go_early(id, own)) return std::nullopt;
    }
    return on_schedule || worth_queuing(id, own) ? std::optional(describe(id, own)) : std::nullopt;
  }

  /// For an idle processor: the first or the last task of another, whichever then ends sooner by the most.
  [[nodiscard]] std::optional<task_choice> choose_steal(std::size_t thief) const {
    if (queues_->on_schedule() || !context_->rules().steal || !queues_->any_waiting() || !is_idle(thief))
      return std::nullopt;
    std::size_t best = no_task;
    double best_gain = 0;
    for (std::size_t victim = 0; victim < queues_->size(); ++victim) {
      const ready_set& ready = queue_of(victim).ready;
      if (victim == thief || ready.empty()) continue;
      const auto consider = [&](std::uint32_t position, bool last) {
        const std::size_t id = schedule_->by_position[position];
        if (!context_->layout.allowed[id][at(thief).device]) return;
        const double there = free_in(victim) + (last ? ready.seconds() : seconds_on(id, victim)) * pace_of(victim);
        const double fetch = fetch_to(id, thief);
        const double here = backlog_of(thief) + at(thief).wake_seconds +
                            tuning::placement::trips_of_stolen_rows * fetch + seconds_on(id, thief) * pace_of(thief);
        if (fetch > 0 && (!has_room_for(id, thief) || lasting_fetch_to(id, thief) > seconds_on(id, victim))) return;
        // With nothing to go by and nothing to lose, an idle processor is the greater risk.
        const bool is_blind = !schedule_->timed(id) && backlog_of(thief) + fetch <= at(thief).wake_seconds &&
                              seconds_on(id, thief) <= tuning::durations::safe_slowdown * seconds_on(id, victim);
        const double gain = is_blind ? 1.0 / (1.0 + position) : there - here;
        if (gain <= best_gain) return;
        best = id;
        best_gain = gain;
      };
      consider(ready.first(), false);
      consider(ready.last(), true);
    }
    return best != no_task ? std::optional(describe(best, thief)) : std::nullopt;
  }

  /// Another run may hold the memory that a task was planned to have, but a CPU needs none.
  [[nodiscard]] std::optional<task_choice> in_host_memory(std::size_t id) const {
    for (std::size_t other = 0; other < queues_->size(); ++other) {
      if (!device_of(other).has_memory() && context_->layout.allowed[id][at(other).device]) return describe(id, other);
    }
    return std::nullopt;
  }

  /// When to look again if nothing ends: a task that runs far too long sends no word of that.
  [[nodiscard]] double wake_at() const {
    if (!queues_->any_waiting() || !context_->rules().steal) return forever;
    double soonest = forever;
    bool any_idle = false;
    for (std::size_t own = 0; own < queues_->size(); ++own) {
      const processor_queue& each = queue_of(own);
      any_idle = any_idle || is_idle(own);
      if (each.running.empty() && (each.ready.empty() || is_idle(own))) continue;
      const double due = each.running.empty() ? 0 : each.running.front().end;
      soonest = std::min(soonest, std::max(due + queues_->tolerance(), now() + (now() - due) / 2));
    }
    return any_idle ? std::max(soonest, now()) + tuning::placement::soonest_alarm : forever;
  }

 private:
  [[nodiscard]] double now() const { return outlooks_->now(); }
  [[nodiscard]] const processor& at(std::size_t own) const { return schedule_->processors()[own]; }
  [[nodiscard]] const processor_queue& queue_of(std::size_t own) const { return (*queues_)[own]; }
  [[nodiscard]] const device_state& device_of(std::size_t own) const { return context_->device(at(own).device); }
  [[nodiscard]] double backlog_of(std::size_t own) const { return std::max(device_of(own).backlog - now(), 0.0); }
  [[nodiscard]] double pace_of(std::size_t own) const { return queues_->pace_of(own, now()); }
  [[nodiscard]] double seconds_on(std::size_t id, std::size_t own) const {
    return schedule_->seconds(id, at(own).device);
  }
  [[nodiscard]] double fetch_to(std::size_t id, std::size_t own) const {
    return context_->fetch_seconds(id, at(own).device, {0, 1});
  }

  /// A device's first lane runs its split tasks too.
  [[nodiscard]] bool is_idle(std::size_t own) const {
    return queue_of(own).running.empty() && (at(own).lane > 0 || device_of(own).in_flight.empty());
  }

  [[nodiscard]] bool has_room(std::size_t own) const {
    return is_idle(own) || (device_of(own).traits.task_lanes == 1 && feeder_.hungry(at(own).device));
  }

  /// The part of a fetch that is for rows from before the epoch. Where those live is for the schedule to say.
  [[nodiscard]] double lasting_fetch_to(std::size_t id, std::size_t own) const {
    const planned_task& planned = context_->graph.tasks[id];
    double seconds = 0;
    for (const std::size_t i : planned.live_in) {
      const access& through = planned.job->accesses[i];
      if (!context_->fresh[planned.buffers[i]]) {
        seconds +=
            context_->table().fetch_seconds(at(own).device, *through.buffer, planned.job->window(through, {0, 1}));
      }
    }
    return seconds;
  }

  /// Without evicting what its own tasks need.
  [[nodiscard]] bool has_room_for(std::size_t id, std::size_t own) const {
    return !device_of(own).has_memory() ||
           footprint_bytes(context_->job(id), {0, 1}) <= device_of(own).traits.memory->available() ||
           schedule_->planned_queue[own].empty();
  }

  /// A queued task cannot be stolen or overtaken, so it must save a wait that matters.
  [[nodiscard]] bool worth_queuing(std::size_t id, std::size_t own) const {
    if (queue_of(own).running.empty()) return true;
    const running_task& last = queue_of(own).running.back();
    const double saved = device_of(own).latency + fetch_to(id, own);
    return schedule_->timed(last.task) && last.end - now() < tuning::placement::waits_worth_queuing * saved;
  }

  /// The device can wait for the task's predecessors itself, which saves a trip through the dispatcher.
  [[nodiscard]] bool can_go_early(std::size_t id, std::size_t own) const {
    if (!queues_->issues_early() || !device_of(own).traits.queues_ahead) return false;
    if (context_->job(id).structure == structure_use::rewritten) return false;
    if (epoch_->tasks[id].waits != queues_->predecessors_in_flight(id)) return false;
    const double longest_wait = tuning::placement::latencies_to_go_early * device_of(own).latency;
    bool soon = true;
    queues_->for_each_running_before(id, [&](std::size_t where, const running_task& earlier) {
      // A stop may cut a fused task short, and then nothing may follow it.
      if (context_->stoppable && !context_->job(earlier.task).members.empty()) soon = false;
      if (context_->job(earlier.task).mark == epoch_mark::test) soon = false;
      soon = soon && (where == own || (schedule_->timed(earlier.task) && earlier.end - now() < longest_wait));
    });
    return soon;
  }

  [[nodiscard]] std::size_t lane_for(std::size_t id, std::size_t own) const {
    const std::size_t lanes = device_of(own).traits.task_lanes;
    if (at(own).lane > 0 || lanes == 1 || context_->split_tasks.empty()) return at(own).lane;
    const bool is_long =
        schedule_->timed(id) ? seconds_on(id, own) > tuning::placement::long_task_seconds : !context_->job(id).internal;
    return is_long ? lanes : 0;
  }

  /// A task that is overdue is expected to go on for as long again.
  [[nodiscard]] double free_in(std::size_t own) const {
    const std::vector<running_task>& running = queue_of(own).running;
    if (running.empty()) return is_idle(own) ? 0 : outlooks_->of(at(own).device).free_at - now();
    return std::max(running.back().end - now(), now() - running.front().end);
  }

  [[nodiscard]] task_choice describe(std::size_t id, std::size_t own) const {
    double start = now();
    if (!queues_->is_waiting(id)) {
      queues_->for_each_running_before(
          id, [&](std::size_t /*where*/, const running_task& earlier) { start = std::max(start, earlier.end); });
    }
    const std::vector<running_task>& running = queue_of(own).running;
    start = std::max(start + fetch_to(id, own), running.empty() ? device_of(own).backlog : running.back().end);
    return {id, own, at(own).device, lane_for(id, own), start, seconds_on(id, own)};
  }

  const schedule_context* context_;
  const epoch_state* epoch_;
  const device_outlooks* outlooks_;
  const list_scheduler* schedule_;
  const processor_queues* queues_;
  feeder feeder_;
};

}  // namespace yoke::detail

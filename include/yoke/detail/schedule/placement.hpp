#pragma once

#include <yoke/detail/schedule/batcher.hpp>
#include <yoke/detail/schedule/epoch_state.hpp>
#include <yoke/detail/schedule/feeder.hpp>
#include <yoke/detail/schedule/forecast.hpp>
#include <yoke/detail/schedule/list_scheduler.hpp>
#include <yoke/detail/schedule/ready_set.hpp>
#include <yoke/detail/schedule/schedule_context.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace yoke::detail {

/// Issues unsplit tasks. While they take as long as was planned, each processor keeps to its planned queue, even if
/// that means waiting. Otherwise it takes the first of its tasks that is ready, and with none it steals.
class placer {
 public:
  placer(const schedule_context& work, const list_scheduler& planned, epoch_state& state, forecast& outlooks,
         issuer& commands, const feeder& supply)
      : work_(&work),
        task_graph_(&planned),
        epoch_state_(&state),
        forecast_(&outlooks),
        feeder_(&supply),
        batcher_(work, outlooks, commands),
        stations_(planned.processors().size()) {
    const auto queues_ahead = [](const device_state& each) { return each.traits.queues_ahead; };
    goes_early_ = !planned.has_loops() && std::ranges::any_of(work.host.devices, queues_ahead);
  }

  void begin_epoch() {
    if (!task_graph_->has_tasks()) return;
    waiting_.assign(epoch_state_->tasks.size(), false);
    if (goes_early_) waits_in_flight_.assign(epoch_state_->tasks.size(), 0);
    for (station& each : stations_) each.reset();
    waiting_count_ = 0;
    on_plan_ = task_graph_->complete();
  }

  void place_ready() {
    for (const std::size_t id : epoch_state_->ready) {
      const list_scheduler::place& planned = task_graph_->places[id];
      stations_[planned.processor].ready.insert(planned.position, seconds_on(id, planned.processor));
      waiting_[id] = true;
      ++waiting_count_;
    }
    epoch_state_->ready.clear();
    if (waiting_count_ == 0 && !goes_early_) return;
    for (const station& each : stations_) {
      if (!each.running.empty() && now() > each.running.front().end + tolerance()) on_plan_ = false;
    }
    // A task that is queued early may be what another was waiting for.
    for (bool issued = true; issued;) {
      issued = false;
      for (std::size_t own = 0; own < stations_.size(); ++own) issued = serve(own) || issued;
    }
    if (on_plan_ || !work_->rules().steal) return;
    for (std::size_t thief = 0; thief < stations_.size() && waiting_count_ > 0; ++thief) {
      if (is_idle(thief)) steal_for(thief);
    }
  }

  /// Before the epoch's state hears of it.
  void finished(std::size_t device, const batch& done, double at_time) {
    const auto is_it = [&](const running_task& each) { return each.task == done.task; };
    std::size_t own = 0;
    while (std::erase_if(stations_[own].running, is_it) == 0) ++own;
    station& place = stations_[own];
    place.expected += done.seconds;
    place.actual += done.mean_duration;
    if (std::abs(place.actual - place.expected) > tolerance()) on_plan_ = false;
    if (!place.running.empty()) {
      running_task& next = place.running.front();
      const double began = at_time - work_->host.devices[device].latency;
      next.end = std::max(next.end, began);  // Or it would count as overdue.
      next.end = std::max(next.end, began + paced(next.seconds, own));
    }
    if (!goes_early_) return;
    for (const std::size_t next : work_->graph.tasks[done.task].opened_by_end) --waits_in_flight_[next];
  }

  /// When to look again if nothing ends: a task that runs far too long sends no word of that.
  [[nodiscard]] double wake_at() const {
    constexpr double soonest = 1e-3;
    if (waiting_count_ == 0 || !work_->rules().steal) return forever;
    double at = forever;
    bool any_idle = false;
    for (std::size_t own = 0; own < stations_.size(); ++own) {
      const station& each = stations_[own];
      any_idle = any_idle || is_idle(own);
      if (each.running.empty() && (each.ready.empty() || is_idle(own))) continue;
      const double due = each.running.empty() ? 0 : each.running.front().end;
      at = std::min(at, std::max(due + tolerance(), now() + (now() - due) / 2));
    }
    return any_idle ? std::max(at, now()) + soonest : forever;
  }

 private:
  struct running_task {
    std::size_t task = 0;
    command* item = nullptr;
    double seconds = 0;  // Expected, as is the next.
    double end = 0;
  };

  struct station {
    ready_set ready;
    std::vector<running_task> running;
    std::size_t next = 0;  // In its planned queue.
    double expected = 0;   // This and the next are over the tasks that it has finished.
    double actual = 0;

    void reset() {
      ready.clear();
      running.clear();
      next = 0;
      expected = actual = 0;
    }
  };

  [[nodiscard]] double now() const { return forecast_->now(); }
  [[nodiscard]] double tolerance() const { return 0.02 * task_graph_->epoch_seconds() + 50e-6; }
  [[nodiscard]] const processor& at(std::size_t own) const { return task_graph_->processors()[own]; }
  [[nodiscard]] const device_state& device_of(std::size_t own) const { return work_->host.devices[at(own).device]; }
  [[nodiscard]] double seconds_on(std::size_t id, std::size_t own) const {
    return task_graph_->seconds(id, at(own).device);
  }
  [[nodiscard]] double fetch_to(std::size_t id, std::size_t own) const {
    return work_->fetch_seconds(id, at(own).device, {0, 1});
  }
  [[nodiscard]] auto still_waits() const {
    return [this](std::uint32_t position) -> bool { return waiting_[task_graph_->by_position[position]]; };
  }

  /// A device's first lane runs its split tasks too.
  [[nodiscard]] bool is_idle(std::size_t own) const {
    return stations_[own].running.empty() && (at(own).lane > 0 || device_of(own).in_flight.empty());
  }

  [[nodiscard]] bool has_room(std::size_t own) const {
    if (is_idle(own)) return true;
    return device_of(own).traits.task_lanes == 1 && feeder_->hungry(at(own).device);
  }

  bool serve(std::size_t own) {
    if (!has_room(own)) return false;
    station& place = stations_[own];
    const std::vector<std::size_t>& planned_queue = task_graph_->planned_queue[own];
    while (place.next < planned_queue.size() && epoch_state_->tasks[planned_queue[place.next]].unissued == 0)
      ++place.next;
    if (!on_plan_ && !place.ready.empty()) {
      const std::size_t id = task_graph_->by_position[place.ready.first(still_waits())];
      return worth_queuing(id, own) && issue(id, own);
    }
    if (place.next == planned_queue.size()) return false;
    const std::size_t id = planned_queue[place.next];
    if (!waiting_[id] && !can_go_early(id, own)) return false;
    return (on_plan_ || worth_queuing(id, own)) && issue(id, own);
  }

  /// A queued task cannot be stolen or overtaken, so it must save a wait that matters.
  [[nodiscard]] bool worth_queuing(std::size_t id, std::size_t own) const {
    if (stations_[own].running.empty()) return true;
    const running_task& last = stations_[own].running.back();
    return task_graph_->timed(last.task) && last.end - now() < 50 * (device_of(own).latency + fetch_to(id, own));
  }

  /// The device can wait for the task's predecessors itself, which saves a trip through the dispatcher. Copies queue
  /// behind those that wait, though, so predecessors elsewhere must be about to end.
  [[nodiscard]] bool can_go_early(std::size_t id, std::size_t own) const {
    if (!goes_early_ || !device_of(own).traits.queues_ahead || epoch_state_->tasks[id].waits != waits_in_flight_[id])
      return false;
    bool soon = true;
    for_each_running_before(id, [&](std::size_t where, const running_task& earlier) {
      // A stop may cut a fused task short, and then nothing may follow it.
      if (work_->stoppable && !work_->job(earlier.task).members.empty()) soon = false;
      soon = soon &&
             (where == own || (task_graph_->timed(earlier.task) && earlier.end - now() < 100 * device_of(own).latency));
    });
    return soon;
  }

  template <class Visit>
  void for_each_running_before(std::size_t id, Visit visit) const {
    for (std::size_t where = 0; where < stations_.size(); ++where) {
      for (const running_task& each : stations_[where].running) {
        if (std::ranges::binary_search(work_->graph.tasks[each.task].opened_by_end, id)) visit(where, each);
      }
    }
  }

  /// A long task on a CPU's first lane would keep split work off all the others, so it gets a spare one.
  [[nodiscard]] std::size_t lane_for(std::size_t id, std::size_t own) const {
    constexpr double long_task = 200e-6;
    const std::size_t lanes = device_of(own).traits.task_lanes;
    if (at(own).lane > 0 || lanes == 1 || work_->split_tasks.empty()) return at(own).lane;
    const bool is_long = task_graph_->timed(id) ? seconds_on(id, own) > long_task : !work_->job(id).internal;
    return is_long ? lanes : 0;
  }

  /// Another run may hold the memory that a task was planned to have, but the host's never runs out.
  [[nodiscard]] std::size_t fallback_for(std::size_t id, std::size_t own) const {
    for (std::size_t other = 0; other < stations_.size(); ++other) {
      if (!device_of(other).has_memory() && work_->fit.allowed[id][at(other).device]) return other;
    }
    batcher_.fail_for_memory(id, at(own).device, {0, 1});
  }

  /// False when its memory is not free yet.
  bool issue(std::size_t id, std::size_t own) {
    station& place = stations_[own];
    double start = now();
    after_.clear();
    if (!waiting_[id]) {
      for_each_running_before(id, [&](std::size_t /*where*/, const running_task& earlier) {
        after_.push_back(earlier.item);
        start = std::max(start, earlier.end);
      });
    }
    start = std::max(start + fetch_to(id, own), place.running.empty() ? 0 : place.running.back().end);
    const double seconds = seconds_on(id, own);
    const auto [result, item] = batcher_.issue_unsplit(id, at(own).device, lane_for(id, own), seconds, after_);
    if (item == nullptr) return result == room::never && issue(id, fallback_for(id, own));

    place.running.push_back({id, item, seconds, start + paced(seconds, own)});
    epoch_state_->tasks[id].unissued = 0;
    if (waiting_[id]) {
      const std::size_t owner = task_graph_->places[id].processor;
      stations_[owner].ready.count_taken(seconds_on(id, owner));
      waiting_[id] = false;
      --waiting_count_;
    }
    if (!goes_early_) return true;
    for (const std::size_t next : work_->graph.tasks[id].opened_by_end) ++waits_in_flight_[next];
    return true;
  }

  /// How long its tasks are taking in this epoch, over what was expected.
  [[nodiscard]] double pace_of(std::size_t own) const {
    const station& place = stations_[own];
    const double overdue = place.running.empty() ? 0 : std::max(now() - place.running.front().end, 0.0);
    return (place.actual + overdue + tolerance()) / (place.expected + tolerance());
  }

  [[nodiscard]] double paced(double seconds, std::size_t own) const {
    return on_plan_ ? seconds : seconds * pace_of(own);
  }

  /// A task that is overdue is expected to go on for as long again.
  [[nodiscard]] double free_in(std::size_t own) const {
    const std::vector<running_task>& running = stations_[own].running;
    if (running.empty()) return is_idle(own) ? 0 : forecast_->of(at(own).device).free_at - now();
    return std::max(running.back().end - now(), now() - running.front().end);
  }

  /// Takes the first or the last task of another processor: whichever then ends sooner by the most.
  void steal_for(std::size_t thief) {
    std::size_t best = no_task;
    double best_gain = 0;
    for (std::size_t victim = 0; victim < stations_.size(); ++victim) {
      ready_set& ready = stations_[victim].ready;
      if (victim == thief || ready.empty()) continue;
      const auto consider = [&](std::uint32_t position, bool last) {
        const std::size_t id = task_graph_->by_position[position];
        if (!work_->fit.allowed[id][at(thief).device]) return;
        const double there = free_in(victim) + fetch_to(id, victim) +
                             (last ? ready.seconds() : seconds_on(id, victim)) * pace_of(victim);
        const double here = at(thief).wake_seconds + fetch_to(id, thief) + seconds_on(id, thief) * pace_of(thief);
        // With nothing to go by, an idle processor is the greater risk.
        const double gain = task_graph_->timed(id) ? there - here : 1.0 / (1.0 + position);
        if (gain <= best_gain) return;
        best = id;
        best_gain = gain;
      };
      consider(ready.first(still_waits()), false);
      consider(ready.last(still_waits()), true);
    }
    if (best == no_task || !issue(best, thief)) return;
    if (at(task_graph_->places[best].processor).device != at(thief).device)
      ++work_->host.devices[at(thief).device].counters.steals;
  }

  const schedule_context* work_;
  const list_scheduler* task_graph_;
  epoch_state* epoch_state_;
  const forecast* forecast_;
  const feeder* feeder_;
  batcher batcher_;
  std::vector<station> stations_;
  std::vector<bool> waiting_;  // By task: ready, and not issued.
  std::size_t waiting_count_ = 0;
  std::vector<std::size_t> waits_in_flight_;  // By task: how many of its predecessors are.
  std::vector<command*> after_;
  bool goes_early_ = false;
  bool on_plan_ = false;
};

}  // namespace yoke::detail

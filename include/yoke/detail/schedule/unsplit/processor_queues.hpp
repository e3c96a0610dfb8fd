#pragma once

#include <yoke/detail/schedule/epoch_state.hpp>
#include <yoke/detail/schedule/schedule_context.hpp>
#include <yoke/detail/schedule/unsplit/list_scheduler.hpp>
#include <yoke/detail/schedule/unsplit/ready_set.hpp>
#include <yoke/detail/tuning/dispatch.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace yoke::detail {

struct running_task {
  std::size_t task = 0;
  command* item = nullptr;
  double seconds = 0;  ///< Expected, as is the next.
  double end = 0;
};

/// The unsplit tasks of one processor: a device, or one thread of a CPU.
struct processor_queue {
  ready_set ready;
  std::vector<running_task> running;
  std::size_t next = 0;  ///< The first in its planned queue that has not been issued.
  double expected = 0;   ///< This and the next are over the tasks that it has finished.
  double actual = 0;
};

/// The state of an epoch's unsplit tasks: which are ready, which are running, and whether they keep to the schedule.
class processor_queues {
 public:
  processor_queues(const schedule_context& context, const list_scheduler& schedule)
      : context_(&context), schedule_(&schedule), queues_(schedule.processors().size()) {
    const auto queues_ahead = [](const device_state& each) { return each.traits.queues_ahead; };
    issues_early_ = !schedule.has_loops() && std::ranges::any_of(context.table().devices, queues_ahead);
  }

  [[nodiscard]] std::size_t size() const { return queues_.size(); }
  [[nodiscard]] const processor_queue& operator[](std::size_t processor) const { return queues_[processor]; }
  /// Ready, and not issued.
  [[nodiscard]] bool is_waiting(std::size_t id) const { return waiting_[id]; }
  [[nodiscard]] bool any_waiting() const { return waiting_count_ > 0; }
  /// Whether tasks may be queued on a device behind their predecessors.
  [[nodiscard]] bool issues_early() const { return issues_early_; }
  [[nodiscard]] std::size_t predecessors_in_flight(std::size_t id) const { return predecessors_in_flight_[id]; }
  /// Whether the tasks have taken as long as was planned, within the tolerance.
  [[nodiscard]] bool on_schedule() const { return on_schedule_; }

  [[nodiscard]] double tolerance() const {
    const auto epochs = static_cast<double>(std::max<std::size_t>(context_->graph.epoch_ends.size(), 1));
    return tuning::placement::tolerance * schedule_->epoch_seconds() / epochs + tuning::placement::jitter_seconds;
  }

  /// How long the processor's tasks are taking in this epoch, over what was expected.
  [[nodiscard]] double pace_of(std::size_t processor, double now) const {
    const processor_queue& queue = queues_[processor];
    const double overdue = queue.running.empty() ? 0 : std::max(now - queue.running.front().end, 0.0);
    return (queue.actual + overdue + tolerance()) / (queue.expected + tolerance());
  }

  /// Calls `visit(processor, running_task)` for the task's predecessors that are in flight.
  template <class Visit>
  void for_each_running_before(std::size_t id, Visit visit) const {
    for (std::size_t processor = 0; processor < size(); ++processor) {
      for (const running_task& each : queues_[processor].running) {
        if (std::ranges::binary_search(context_->graph.tasks[each.task].opened_by_end, id)) visit(processor, each);
      }
    }
  }

  void begin_epoch() {
    if (!schedule_->has_tasks()) return;
    waiting_.assign(context_->graph.tasks.size(), false);
    if (issues_early_) predecessors_in_flight_.assign(context_->graph.tasks.size(), 0);
    for (processor_queue& each : queues_) {
      each.ready.clear();
      each.running.clear();
      each.next = 0;
      each.expected = each.actual = 0;
    }
    waiting_count_ = 0;
    // In a pipeline no device should wait while it has work, and the task that it waited for might never come.
    on_schedule_ = schedule_->complete() && !context_->graph.is_unrolled();
  }

  /// The schedule has been revised within the epoch.
  void follow_schedule(const epoch_state& epoch) {
    for (std::size_t processor = 0; processor < size(); ++processor) {
      queues_[processor].ready.clear();
      queues_[processor].next = 0;
      skip_issued(epoch, processor);
    }
    for (std::size_t id = 0; id < waiting_.size(); ++id) {
      if (waiting_[id])
        queues_[schedule_->places[id].processor].ready.insert(schedule_->places[id].position, planned_seconds(id));
    }
    on_schedule_ = false;
  }

  void mark_ready(std::span<const std::size_t> ids) {
    for (const std::size_t id : ids) {
      const list_scheduler::place& planned = schedule_->places[id];
      queues_[planned.processor].ready.insert(planned.position, planned_seconds(id));
      waiting_[id] = true;
      ++waiting_count_;
    }
  }

  void note_overdue(double now) {
    for (const processor_queue& each : queues_) {
      if (!each.running.empty() && now > each.running.front().end + tolerance()) on_schedule_ = false;
    }
  }

  /// After the epoch's state has heard of it. The task is expected to begin at `start`, and take `seconds`.
  void mark_issued(const epoch_state& epoch, std::size_t processor, running_task issued, double start, double now) {
    issued.end = start + paced(issued.seconds, processor, now);
    queues_[processor].running.push_back(issued);
    const std::size_t id = issued.task;
    const std::size_t owner = schedule_->places[id].processor;
    processor_queue& queue = queues_[owner];
    skip_issued(epoch, owner);
    if (waiting_[id]) {
      waiting_[id] = false;
      --waiting_count_;
      queue.ready.count_taken(planned_seconds(id), [this](std::uint32_t position) -> bool {
        return waiting_[schedule_->by_position[position]];
      });
    }
    if (!issues_early_) return;
    for (const std::size_t next : context_->graph.tasks[id].opened_by_end) ++predecessors_in_flight_[next];
  }

  /// Before the epoch's state hears of it.
  void mark_finished(std::size_t device, const batch& done, double now) {
    const auto is_it = [&](const running_task& each) { return each.task == done.task; };
    std::size_t processor = 0;
    while (std::erase_if(queues_[processor].running, is_it) == 0) ++processor;
    processor_queue& queue = queues_[processor];
    queue.expected += done.seconds;
    queue.actual += done.mean_duration;
    if (std::abs(queue.actual - queue.expected) > tolerance()) on_schedule_ = false;
    if (!queue.running.empty()) {
      running_task& next = queue.running.front();
      const double began = now - context_->device(device).latency;
      next.end = std::max(next.end, began);  // Or it would count as overdue.
      next.end = std::max(next.end, began + paced(next.seconds, processor, began));
    }
    if (!issues_early_) return;
    for (const std::size_t next : context_->graph.tasks[done.task].opened_by_end) --predecessors_in_flight_[next];
  }

 private:
  void skip_issued(const epoch_state& epoch, std::size_t processor) {
    const std::vector<std::size_t>& planned = schedule_->planned_queue[processor];
    std::size_t& next = queues_[processor].next;
    while (next < planned.size() && epoch.tasks[planned[next]].unissued == 0) ++next;
  }

  [[nodiscard]] double planned_seconds(std::size_t id) const {
    return schedule_->seconds(id, schedule_->processors()[schedule_->places[id].processor].device);
  }

  [[nodiscard]] double paced(double seconds, std::size_t processor, double now) const {
    return on_schedule_ ? seconds : seconds * pace_of(processor, now);
  }

  const schedule_context* context_;
  const list_scheduler* schedule_;
  std::vector<processor_queue> queues_;
  std::vector<bool> waiting_;  // By task, as is the next.
  std::vector<std::size_t> predecessors_in_flight_;
  std::size_t waiting_count_ = 0;
  bool issues_early_ = false;
  bool on_schedule_ = false;
};

}  // namespace yoke::detail

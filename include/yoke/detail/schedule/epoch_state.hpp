#pragma once

#include <yoke/detail/graph/structure.hpp>
#include <yoke/detail/schedule/schedule_context.hpp>
#include <yoke/detail/tuning/dispatch.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

namespace yoke::detail {

/// Why some indices stay with their device, whatever the shares say and whoever would steal them.
enum class anchor : std::uint8_t {
  none,
  too_large,  ///< For another device's memory.
  trial,
};

/// Indices that a device has yet to start.
struct pending_range {
  range indices;
  bool border = false;  ///< Its halo is on another device, so it comes last, when that has long been computed.
  bool stolen = false;
  anchor held_by = anchor::none;

  [[nodiscard]] bool is_anchored() const { return held_by != anchor::none; }
};

/// One device's unstarted part of a task, in the order it will take it.
struct task_queue {
  std::vector<pending_range> ranges;
  double work = 0;
  double link_rate = 0;       ///< Seconds of copying per unit of work, going by the last batch.
  std::size_t allowance = 0;  ///< The indices that it may yet issue, while the task is on trial.
};

struct task_progress {
  std::size_t waits = 0;
  std::size_t unissued = 0;
  std::size_t unfinished = 0;
  std::size_t passes = 0;          ///< Of the loop that it opens.
  std::size_t opened_before = 0;   ///< The epoch's count when the latest of those began.
  std::vector<task_queue> queues;  ///< By device. A last one is shared by all.
};

/// How one cohort's epoch went.
struct cohort_epoch {
  double seconds = 0;          ///< With any of its tasks open.
  std::vector<double> finish;  ///< By device, from the cohort's start, as it would have been without stealing.
};

/// The state of one epoch: which tasks are open, and who has which of their indices.
class epoch_state {
 public:
  std::vector<task_progress> tasks;
  std::vector<std::size_t> open;   ///< Split tasks with indices to issue, by rank.
  std::vector<std::size_t> ready;  ///< Unsplit tasks whose waits have ended. Whoever places them empties this.
  std::vector<cohort_epoch> cohorts;
  /// By the task that opens a loop: its passes may be replayed, so each waits for resume().
  std::vector<bool> parks;
  /// The loop that is waiting.
  std::optional<std::size_t> parked;

  explicit epoch_state(schedule_context& context)
      : tasks(context.graph.tasks.size()),
        cohorts(context.layout.cohorts.size()),
        parks(tasks.size()),
        context_(&context),
        clocks_(cohorts.size()) {}

  [[nodiscard]] bool finished() const { return unfinished_tasks_ == 0; }
  [[nodiscard]] std::size_t shared_queue() const { return context_->devices(); }

  /// The open tasks that the policies consider.
  [[nodiscard]] std::span<const std::size_t> lookahead() const {
    return std::span(open).first(std::min(open.size(), tuning::lookahead_tasks));
  }

  void begin(double now) {
    open.clear();
    ready.clear();
    opening_.clear();
    parked.reset();
    unfinished_tasks_ = tasks.size();
    for (std::size_t i = 0; i < cohorts.size(); ++i) {
      cohorts[i].seconds = 0;
      cohorts[i].finish.assign(context_->devices(), 0.0);
      clocks_[i].open_tasks = 0;
      clocks_[i].stolen_seconds.assign(context_->devices(), 0.0);
    }
    for (std::size_t id = 0; id < tasks.size(); ++id) {
      arm(id);
      context_->records[id].passes = 0;
      if (tasks[id].waits == 0) opening_.push_back(id);
    }
    open_pending(now);
  }

  /// Whether everything that the indices depend on has been issued, and is sure to run.
  [[nodiscard]] bool can_issue(std::size_t id, range indices) const {
    const task& job = context_->job(id);
    for (const range_edge& edge : context_->graph.tasks[id].follows) {
      const task_progress& before = tasks[edge.earlier];
      if ((context_->stoppable ? before.unfinished : before.unissued) == 0) continue;
      const range rows = job.window(*edge.mine, indices);
      const auto conflicts = [&](range theirs) {
        return windows_overlap(context_->job(edge.earlier).window(*edge.theirs, theirs), rows,
                               edge.mine->buffer->rows());
      };
      for (const task_queue& queue : before.queues) {
        if (std::ranges::any_of(queue.ranges, conflicts, &pending_range::indices)) return false;
      }
      for (std::size_t device = 0; device < context_->devices(); ++device) {
        if (!context_->may_cut_short(device)) continue;
        for (const batch& each : context_->device(device).in_flight) {
          if (each.task == edge.earlier && conflicts(each.indices)) return false;
        }
      }
    }
    return true;
  }

  /// Gives `to` whatever `from` has of `indices`, and is free to give. With `is_too_large`, they do not fit where they
  /// are.
  void hand_over(std::size_t id, std::size_t from, std::size_t to, range indices, bool is_too_large = false) {
    const task_model& model = context_->model(id);
    std::vector<double>& stolen = clocks_[context_->group(id).cohort].stolen_seconds;
    task_queue& queue = tasks[id].queues[to];
    remove(id, from, indices, [&](const pending_range& whole, range part) {
      if (whole.is_anchored() && !is_too_large) return false;
      enqueue(id, queue, {part, false, true, is_too_large ? anchor::too_large : anchor::none});
      if (from != shared_queue()) stolen[from] -= model.rate(context_->table(), from) * model.map.work(part);
      stolen[to] += context_->compute_seconds(id, to, part);
      return true;
    });
  }

  /// Adds indices to a device's queue, or to the shared one. They must be unissued, and in no other.
  void give(std::size_t id, std::size_t to, const pending_range& added) {
    task_queue& queue = tasks[id].queues[to];
    if (added.held_by == anchor::trial) {  // Its borders are not set aside, since it is timed as one.
      queue.ranges.push_back(added);
      total_work(id, queue);
    } else {
      enqueue(id, queue, added);
    }
  }

  /// Takes all that is not anchored out of a task's queues.
  void remove_unanchored(std::size_t id) {
    for (task_queue& queue : tasks[id].queues) {
      std::erase_if(queue.ranges, [](const pending_range& each) { return !each.is_anchored(); });
      total_work(id, queue);
    }
  }

  /// Of an unsplit task.
  void mark_issued(std::size_t id) { tasks[id].unissued = 0; }

  void mark_issued(std::size_t id, std::size_t from, range indices) {
    remove(id, from, indices, [](const pending_range& /*whole*/, range /*part*/) { return true; });
    tasks[id].unissued -= indices.size();
    std::size_t& allowance = tasks[id].queues[from].allowance;
    allowance -= std::min(allowance, indices.size());
    if (tasks[id].unissued == 0) std::erase(open, id);
  }

  /// Of a batch that a stop has cut short.
  void mark_partly_run(std::size_t id, std::size_t indices) { tasks[id].unfinished -= indices; }

  /// Whether it is a merge that has not been issued, though some indices have added to its sums.
  [[nodiscard]] bool has_sums_waiting(std::size_t id) const {
    const std::optional<sum_source>& merges = context_->job(id).merges;
    if (!merges || tasks[id].unissued == 0) return false;
    std::size_t source = id;
    while (context_->graph.tasks[source].origin != merges->task) --source;
    return tasks[source].unfinished < context_->job(source).size;
  }

  void mark_finished(std::size_t id, std::size_t device, range indices, double now) {
    const bool last = (tasks[id].unfinished -= indices.size()) == 0;
    if (context_->job(id).split) clock_finish(context_->group(id).cohort, device, last, now);
    if (!last) return;
    context_->records[id].span = now - context_->records[id].opened_at;
    finish(id);
    open_pending(now);
  }

  /// Of the loop that this task opens.
  [[nodiscard]] std::size_t passes_left(std::size_t first) const {
    return context_->job(first).opens.value_or(control_region{}).passes.value_or(0) - tasks[first].passes;
  }

  [[nodiscard]] bool is_pass_due(std::size_t first) const {
    const task& loop = context_->job(first);
    return passes_left(first) > 0 &&
           (loop.accesses.empty() || context_->table().loop_goes_on(loop, tasks[first].passes));
  }

  /// The loop that was parked makes its next pass, or ends.
  void resume(std::size_t first, double now) {
    parked.reset();
    enter_or_skip(first);
    open_pending(now);
  }

 private:
  struct cohort_clock {
    std::size_t open_tasks = 0;
    double opened_at = 0;
    std::vector<double> stolen_seconds;  // What each device has gained by stealing, or lost.
  };

  /// Takes out of a queue those parts of `indices` that `takes(whole, part)`.
  template <class Takes>
  void remove(std::size_t id, std::size_t from, range indices, Takes takes) {
    task_queue& queue = tasks[id].queues[from];
    for (std::size_t i = 0; i < queue.ranges.size(); ++i) {
      const pending_range whole = queue.ranges[i];
      const range part = intersection(whole.indices, indices);
      if (part.empty() || !takes(whole, part)) continue;
      queue.ranges[i].indices = {part.end, whole.indices.end};
      if (part.begin > whole.indices.begin) {
        queue.ranges.insert(queue.ranges.begin() + static_cast<std::ptrdiff_t>(i), whole)->indices.end = part.begin;
      }
    }
    std::erase_if(queue.ranges, [](const pending_range& each) { return each.indices.empty(); });
    total_work(id, queue);
  }

  void clock_finish(std::size_t cohort, std::size_t device, bool closes_task, double now) {
    cohort_clock& clock = clocks_[cohort];
    cohort_epoch& epoch = cohorts[cohort];
    epoch.finish[device] = epoch.seconds + now - clock.opened_at;
    if (!closes_task || --clock.open_tasks > 0) return;
    epoch.seconds += now - clock.opened_at;
    for (std::size_t each = 0; each < epoch.finish.size(); ++each) {
      const auto has_share = [&](std::size_t id) { return !context_->layout.groups[id].shares[each].empty(); };
      const double unstolen = epoch.finish[each] - std::exchange(clock.stolen_seconds[each], 0.0);
      epoch.finish[each] =
          std::ranges::any_of(context_->layout.cohorts[cohort].groups, has_share) ? std::max(unstolen, 0.0) : 0;
    }
  }

  void arm(std::size_t id) {
    tasks[id].waits = context_->graph.tasks[id].waits;
    tasks[id].unissued = tasks[id].unfinished = context_->job(id).size;
    tasks[id].passes = 0;
  }

  void finish(std::size_t id) {
    const std::size_t other_end = context_->graph.tasks[id].other_end;
    if (other_end > id && other_end != no_task) {
      if (parks[id] && !parked && is_pass_due(id)) {
        parked = id;
      } else {
        enter_or_skip(id);
      }
      return;
    }
    --unfinished_tasks_;
    // A pass that found nothing to run would be repeated without end, and without a chance to stop it.
    if (other_end < id && passes_left(other_end) > 0 && tasks[other_end].opened_before != opened_) {
      go_round(other_end, id);
    } else {
      release_successors(id);
    }
  }

  void enter_or_skip(std::size_t first) {
    const std::size_t last_done = is_pass_due(first) ? first : context_->graph.tasks[first].other_end;
    unfinished_tasks_ -= last_done - first + 1;
    if (last_done == first) {
      ++tasks[first].passes;
      tasks[first].opened_before = opened_;
    }
    release_successors(last_done);
  }

  void release_successors(std::size_t id) {
    for (const std::size_t next : context_->graph.tasks[id].opened_by_end) release(next);
  }

  void go_round(std::size_t first, std::size_t last) {
    const std::size_t passes = tasks[first].passes;
    for (std::size_t id = first; id <= last; ++id) arm(id);
    tasks[first].passes = passes;
    unfinished_tasks_ += last + 1 - first;
    opening_.push_back(first);
  }

  void release(std::size_t id) {
    if (--tasks[id].waits == 0) opening_.push_back(id);
  }

  void open_pending(double now) {
    while (!opening_.empty()) {
      const std::size_t id = opening_.back();
      opening_.pop_back();
      const task& job = context_->job(id);
      if (job.structure == structure_use::rewritten && !context_->stopped)
        read_structure_of(job, [](const access& /*through*/) { return false; });
      task_record& record = context_->records[id];
      record = {record.passes + 1, 0, now, record.span};
      opened_ += job.size > 0 ? 1 : 0;
      if (job.size == 0 || job.split) context_->starts[id].sequence = ++context_->tasks_started;
      if (job.size == 0) {
        finish(id);
      } else if (job.split) {
        open_split(id, now);
      } else if (tasks[id].unissued > 0) {  // It may have been queued behind what it waited for.
        ready.push_back(id);
      }
    }
  }

  void open_split(std::size_t id, double now) {
    context_->model(id).forget_epoch();  // In a loop it learns from its last pass.
    const task_group& group = context_->group(id);
    std::vector<task_queue>& queues = tasks[id].queues;
    queues.resize(context_->devices() + 1);
    for (std::size_t device = 0; device < queues.size(); ++device) {
      task_queue& queue = queues[device];
      queue.ranges.clear();
      queue.work = queue.link_rate = 0;
      queue.allowance = 0;
      if (context_->rules().shared_queue && group.pinned.empty()) {
        if (device == shared_queue()) enqueue(id, queue, {{0, group.size}});
      } else if (device != shared_queue() && !group.shares[device].empty()) {
        enqueue(id, queue, {group.shares[device]});
      }
    }
    const auto rank = [&](std::size_t each) { return context_->graph.tasks[each].rank; };
    open.insert(std::ranges::upper_bound(open, rank(id), {}, rank), id);
    cohort_clock& clock = clocks_[group.cohort];
    if (clock.open_tasks++ == 0) clock.opened_at = now;
    for (const std::size_t next : context_->graph.tasks[id].opened_by_start) release(next);
  }

  /// Sets the rows at the low end aside when they depend on a neighbour; those at the high end come last anyway.
  /// Rows at the seam of a periodic buffer are set aside at both ends, since they are copied to be contiguous.
  void enqueue(std::size_t id, task_queue& queue, const pending_range& added) const {
    const range indices = added.indices;
    const task& job = context_->job(id);
    std::size_t reach = 0;
    bool periodic = false;
    for (const access& through : job.accesses) {
      reach = std::max(reach, std::min(through.map.reach, job.size));
      periodic = periodic || through.map.kind == mapping::rule::periodic;
    }
    for (const range_edge& edge : context_->graph.tasks[id].follows)
      reach = std::max(reach, std::min(edge.theirs->map.reach, job.size));
    const std::size_t grain = context_->group(id).grain;
    reach = round_up(reach, grain);

    range inner = indices;
    if (reach > 0 && indices.size() / tuning::halos_to_reorder >= reach) {
      if (indices.begin > 0 || periodic) inner.begin += reach;
      if (indices.end == job.size && periodic) inner.end = round_down(inner.end - reach, grain);
    }
    const auto first_border = std::ranges::find(queue.ranges, true, &pending_range::border);
    queue.ranges.insert(first_border, {inner, false, added.stolen, added.held_by});
    if (inner.end < indices.end) queue.ranges.push_back({{inner.end, indices.end}, true, added.stolen, added.held_by});
    if (inner.begin > indices.begin)
      queue.ranges.push_back({{indices.begin, inner.begin}, true, added.stolen, added.held_by});
    total_work(id, queue);
  }

  void total_work(std::size_t id, task_queue& queue) const {
    queue.work = 0;
    for (const pending_range& each : queue.ranges) queue.work += context_->model(id).map.work(each.indices);
  }

  schedule_context* context_;
  std::vector<cohort_clock> clocks_;
  std::vector<std::size_t> opening_;
  std::size_t unfinished_tasks_ = 0;
  std::size_t opened_ = 0;  // Tasks with something to run.
};

}  // namespace yoke::detail

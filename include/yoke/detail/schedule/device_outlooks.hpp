#pragma once

#include <yoke/detail/schedule/epoch_state.hpp>
#include <yoke/detail/schedule/schedule_context.hpp>
#include <yoke/detail/tuning/estimation.hpp>

#include <algorithm>
#include <cstddef>
#include <vector>

namespace yoke::detail {

/// How much to believe that a batch which took `seconds` shows the pace of the next `ahead` seconds.
inline double evidence(double seconds, double ahead) {
  return seconds / (seconds + tuning::pace::half_evidence * ahead + 1e-12);
}

/// When each device will be through with what it has.
class device_outlooks {
 public:
  struct outlook {
    double free_at = 0;  ///< Of its batches in flight.
    double queued = 0;   ///< Seconds of work that it has yet to start.
    double stretch = 1;  ///< Over 1 when its present batch is overdue.
    /// By other runs or a pipeline's unsplit stage, which no steal can shorten. Zero when it is not.
    double blocked_until = 0;

    [[nodiscard]] double finish() const { return free_at + queued; }
  };

  device_outlooks(const schedule_context& context, const epoch_state& state)
      : context_(&context), epoch_(&state), entries_(context.devices()) {}

  [[nodiscard]] double now() const { return now_; }

  /// Time has passed, or queues have changed.
  void set_time(double now) {
    now_ = now;
    ++moment_;
    ++revision_;
    if (now == 0) fair_.clear();
  }

  /// It has been given a batch.
  void invalidate(std::size_t device) { entries_[device].moment = 0; }

  /// Work has moved between the two.
  void invalidate(std::size_t from, std::size_t to) {
    invalidate(from);
    invalidate(to);
    ++revision_;
  }

  /// Changes whenever the order in which the devices will finish may have.
  [[nodiscard]] std::size_t revision() const { return revision_; }

  [[nodiscard]] const outlook& of(std::size_t device) const {
    entry& cached = entries_[device];
    if (cached.moment != moment_) cached = {compute(device), moment_};
    return cached.value;
  }

  /// Seconds per unit of work that a device needs for a task's queue, copies included.
  [[nodiscard]] double queue_rate(std::size_t id, std::size_t device) const {
    return context_->combined_seconds(device, context_->model(id).rate_now(context_->table(), device),
                                      epoch_->tasks[id].queues[device].link_rate);
  }

  /// When all would finish if this task's work could be passed round freely. Devices that are blocked for longer take
  /// no part, and leaving one out may make another too late.
  [[nodiscard]] double fair_finish(std::size_t id) const {
    for (double deadline = forever;;) {
      double weighted = 0;
      double speeds = 0;
      double last_to_join = 0;
      for (std::size_t device = 0; device < context_->devices(); ++device) {
        const double rate = context_->layout.allowed[id][device] ? queue_rate(id, device) * of(device).stretch : 0;
        if (rate <= 0) continue;
        const outlook& own = of(device);
        const bool takes_part = own.blocked_until <= deadline;
        weighted += (takes_part ? own.finish() : own.queued) / rate;
        speeds += takes_part ? 1 / rate : 0;
        last_to_join = std::max(last_to_join, takes_part ? own.blocked_until : 0);
      }
      if (speeds == 0) return deadline;
      deadline = (weighted + epoch_->tasks[id].queues.back().work) / speeds;
      if (last_to_join <= deadline) return deadline;
    }
  }

  /// The same, recently. One device's completion changes it little when there are many, and asking all of them at
  /// each would make an item's cost grow with their number.
  [[nodiscard]] double recent_fair_finish(std::size_t id) const {
    std::erase_if(fair_, [&](const fair_entry& each) { return moment_ - each.moment > context_->devices() / 2; });
    const auto known = std::ranges::find(fair_, id, &fair_entry::task);
    return known != fair_.end() ? known->finish : fair_.emplace_back(fair_entry{id, moment_, fair_finish(id)}).finish;
  }

  /// Whether other devices could finish the task while this one is blocked. The task would have to wait for even one
  /// item there, so all of that share is left to be stolen.
  [[nodiscard]] bool is_too_late(std::size_t id, std::size_t device) const {
    const double until = of(device).blocked_until;
    if (until == 0 || !context_->rules().steal || !context_->group(id).may_steal[device]) return false;
    if (const double finish = fair_finish(id); !is_forever(finish)) return until > finish;
    // The task has not been timed, and the first device that is free will do that.
    for (std::size_t other = 0; other < context_->devices(); ++other) {
      if (context_->layout.allowed[id][other] && of(other).blocked_until < until) return true;
    }
    return false;
  }

 private:
  struct entry {
    outlook value;
    std::size_t moment = 0;
  };

  struct fair_entry {
    std::size_t task = 0;
    std::size_t moment = 0;
    double finish = 0;
  };

  [[nodiscard]] double seconds_of(const batch& issued, std::size_t device) const {
    return context_->job(issued.task).split ? context_->compute_seconds(issued.task, device, issued.indices)
                                            : issued.seconds;
  }

  /// While a batch waited for its rows, a later one may have overtaken it. It is not overdue until that one is.
  [[nodiscard]] double seconds_until_overdue(const batch& first, std::size_t device) const {
    double longest = seconds_of(first, device);
    for (const batch& each : context_->device(device).in_flight) {
      if (each.waits == 0 && each.unblocked_at < first.unblocked_at)
        longest = std::max(longest, seconds_of(each, device));
    }
    return longest;
  }

  [[nodiscard]] outlook compute(std::size_t device) const {
    const device_state& state = context_->device(device);
    outlook result;
    for (const std::size_t id : epoch_->lookahead()) {
      const task_queue& queue = epoch_->tasks[id].queues[device];
      if (!queue.ranges.empty())
        result.queued += context_->model(id).on[device].fixed() + queue.work * queue_rate(id, device);
    }
    double end = std::max(state.last_heard, state.backlog);
    for (const batch& each : state.in_flight) {
      const double start = std::max(end, (each.waits > 0 ? std::max(each.unblocked_at, now_) : each.unblocked_at));
      end = start + seconds_of(each, device) * result.stretch;
      if (&each != &state.in_flight.front() || end >= now_) continue;
      const double elapsed = now_ - start;
      const double expected = std::min(seconds_until_overdue(each, device), elapsed);
      if (expected > 0) result.stretch += (elapsed / expected - 1) * evidence(elapsed, result.queued);
      end = now_ + (elapsed - expected) / 2;
    }
    result.free_at = std::max(end, now_ + state.latency);
    result.queued *= result.stretch;
    // Outside a pipeline, the plan has priced the waits for unsplit tasks.
    const bool is_blocked = state.in_flight.empty()
                                ? state.backlog > now_
                                : context_->graph.is_unrolled() && !context_->job(state.in_flight.back().task).split;
    result.blocked_until = is_blocked ? end : 0;
    return result;
  }

  const schedule_context* context_;
  const epoch_state* epoch_;
  mutable std::vector<entry> entries_;
  mutable std::vector<fair_entry> fair_;
  std::size_t moment_ = 1;
  std::size_t revision_ = 1;
  double now_ = 0;
};

}  // namespace yoke::detail

#include "scheduler.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace cuda_double {
namespace {

/// By seed, the chance that more work runs between two calls. With none, as by default, a missing wait always shows.
constexpr std::array<std::size_t, 5> drift_percents{0, 90, 10, 0, 40};

bool precedes(const operation& earlier, const operation& later) {
  return later.ordered_after.at(earlier.queue) >= earlier.number;
}

void sort_by_address(std::vector<touch>& touches) {
  if (!std::ranges::is_sorted(touches, {}, &touch::begin)) std::ranges::sort(touches, {}, &touch::begin);
}

}  // namespace

bool scheduler::work_queue::can_run() const {
  if (pending.empty()) return false;
  const operation& first = *pending.front();
  return !first.gated && (!first.awaited || first.awaited->done);
}

moment scheduler::work_queue::ready_at() const {
  const operation& first = *pending.front();
  const moment ready = later_of(time, first.earliest_start);
  if (!first.awaited || first.awaited->queue == first.queue) return ready;
  return later_of(ready, first.awaited->end.after(cost::cross_stream_wait));
}

scheduler::scheduler(std::uint64_t seed, race_handler on_race)
    : dice_(seed), drift_percent_(drift_percents[seed % drift_percents.size()]), on_race_(std::move(on_race)) {}

std::size_t scheduler::add_queue(int gpu) {
  queues_.push_back({.gpu = static_cast<std::size_t>(gpu), .weight = dice_.pick<std::size_t>({1, 16, 256})});
  return queues_.size() - 1;
}

std::shared_ptr<const operation> scheduler::enqueue(std::size_t queue, operation next) {
  work_queue& target = queues_[queue];
  if (!last_unobserved(queue)) target.time = later_of(target.time, present_[target.gpu]);
  next.queue = queue;
  next.number = ++target.enqueued;
  next.takes_time = next.runs_on || next.awaited || next.gated;
  target.clock.join(host_);
  target.clock.raise(queue, next.number);
  if (next.awaited) target.clock.join(next.awaited->ordered_after);
  next.ordered_after = target.clock;
  sort_by_address(next.touches);
  check_for_race(next, next.touches);

  auto work = std::make_shared<operation>(std::move(next));
  target.pending.push_back(work);
  target.history.push_back(work);
  return work;
}

void scheduler::open_gate(const operation& gated, const moment& at) {
  for (const auto& work : queues_[gated.queue].pending) {
    if (work.get() != &gated) continue;
    work->gated = false;
    work->earliest_start = at;
  }
}

void scheduler::check_for_race(const operation& work, std::span<const touch> touches) const {
  if (touches.empty()) return;
  for (const work_queue& queue : queues_) {
    for (const auto& other : queue.history) {
      if (precedes(*other, work) || precedes(work, *other) || !conflict(other->touches, touches)) continue;
      on_race_(work, *other);
      return;
    }
  }
}

std::shared_ptr<const operation> scheduler::user_of(address begin, std::size_t bytes) const {
  const std::array overwriting{touch{begin, bytes, touch_kind::write}};
  for (const work_queue& queue : queues_) {
    for (const auto& work : queue.history) {
      if (!observed(*work) && conflict(work->touches, overwriting)) return work;
    }
  }
  return nullptr;
}

std::shared_ptr<const operation> scheduler::last_unobserved(std::size_t queue) const {
  const auto& history = queues_[queue].history;
  return history.empty() || observed(*history.back()) ? nullptr : history.back();
}

bool scheduler::keeps_busy(std::size_t queue) const {
  return std::ranges::any_of(queues_[queue].history,
                             [&](const auto& work) { return work->takes_time && !observed(*work); });
}

scheduler::work_queue* scheduler::choose_ready_queue() {
  work_queue* chosen = nullptr;
  std::size_t total_weight = 0;
  for (work_queue& queue : queues_) {
    if (!queue.can_run()) continue;
    total_weight += queue.weight;
    if (dice_.below(total_weight) < queue.weight) chosen = &queue;
  }
  return chosen;
}

void scheduler::run_first_of(work_queue& queue) {
  moment start = queue.ready_at();
  const std::shared_ptr<operation> work = std::move(queue.pending.front());
  queue.pending.pop_front();
  work->awaited = nullptr;

  if (work->effect) std::exchange(work->effect, nullptr)();
  if (work->kernel) {
    usage used = std::exchange(work->kernel, nullptr)();
    work->seconds += used.seconds;
    sort_by_address(used.touches);
    check_for_race(*work, used.touches);
    work->touches.insert(work->touches.end(), used.touches.begin(), used.touches.end());
    sort_by_address(work->touches);
  }

  if (work->also_holds) start = later_of(start, work->also_holds->free_at);
  if (work->runs_on) start = later_of(start, work->runs_on->free_at).after(cost::engine_start);
  queue.time = work->end = start.after(work->seconds);
  if (work->runs_on) work->runs_on->free_at = work->end;
  if (work->also_holds) work->also_holds->free_at = work->end;
  work->done = true;
}

bool scheduler::step() {
  work_queue* queue = choose_ready_queue();
  if (queue != nullptr) run_first_of(*queue);
  return queue != nullptr;
}

void scheduler::drift() {
  while (dice_.below(100) < drift_percent_ && step()) {
  }
}

void scheduler::run_ready_by(double now) {
  while (true) {
    work_queue* first = nullptr;
    for (work_queue& queue : queues_) {
      if (!queue.can_run()) continue;
      // Work submitted later could overtake on an engine. Nothing can change the time of work that needs none.
      if (queue.pending.front()->runs_on && queue.ready_at().seconds > now) continue;
      if (first == nullptr || queue.ready_at().seconds < first->ready_at().seconds) first = &queue;
    }
    if (first == nullptr) return;
    run_first_of(*first);
  }
}

std::optional<double> scheduler::next_progress(const operation& target) const {
  const work_queue* queue = &queues_[target.queue];
  while (!queue->can_run()) {
    const operation& first = *queue->pending.front();
    if (first.gated) return std::nullopt;
    queue = &queues_[first.awaited->queue];
  }
  return queue->ready_at().seconds;
}

void scheduler::abandon() {
  for (work_queue& queue : queues_) {
    queue.pending.clear();
    queue.history.clear();
  }
}

void scheduler::observe(const operation& ended) {
  host_.join(ended.ordered_after);
  moment& present = present_[queues_[ended.queue].gpu];
  present = later_of(present, ended.end);
  trim_history();
}

void scheduler::trim_history() {
  std::vector<const operation*> next_kernels;  // Whatever precedes a queue's next kernel precedes all its kernels.
  for (const work_queue& queue : queues_) {
    if (queue.pending.empty()) continue;
    const auto found = std::ranges::find_if(queue.pending, [](const auto& work) { return work->kernel != nullptr; });
    if (found != queue.pending.end()) next_kernels.push_back(found->get());
  }
  const auto cannot_race = [&](const operation& work) {
    return observed(work) &&
           std::ranges::all_of(next_kernels, [&](const operation* kernel) { return precedes(work, *kernel); });
  };
  for (work_queue& queue : queues_) {
    while (!queue.history.empty() && cannot_race(*queue.history.front())) queue.history.pop_front();
  }
}

}  // namespace cuda_double

#include "scheduler.hpp"

#include <algorithm>
#include <utility>

namespace cuda_double {
namespace {

bool clash(const touch& a, const touch& b) {
  const bool commute = a.kind == touch_kind::read && b.kind == touch_kind::read;
  return !commute && std::max(a.begin, b.begin) < std::min(a.begin + a.bytes, b.begin + b.bytes);
}

}  // namespace

void vector_clock::raise(std::size_t queue, std::uint64_t count) {
  if (queue >= counts_.size()) counts_.resize(queue + 1);
  counts_[queue] = std::max(counts_[queue], count);
}

void vector_clock::join(const vector_clock& other) {
  for (std::size_t queue = other.counts_.size(); queue-- > 0;) raise(queue, other.counts_[queue]);
}

scheduler::scheduler(std::uint64_t seed) : dice_(seed), drift_percent_(dice_.pick<std::size_t>({0, 0, 10, 40, 90})) {}

std::size_t scheduler::add_queue(int gpu) {
  queues_.push_back({.gpu = static_cast<std::size_t>(gpu), .weight = dice_.pick<std::size_t>({1, 16, 256})});
  return queues_.size() - 1;
}

const operation* scheduler::conflict(const vector_clock& ended, const touch& wanted) const {
  for (const work_queue& other : queues_) {
    for (const auto& work : other.unobserved) {
      if (work->number <= ended.at(work->queue)) continue;
      if (std::ranges::any_of(work->touches, [&](const touch& used) { return clash(used, wanted); })) return work.get();
    }
  }
  return nullptr;
}

const operation* scheduler::racing_with(std::size_t queue, const operation& next) const {
  for (const touch& wanted : next.touches) {
    if (const operation* rival = conflict(queues_[queue].clock, wanted)) return rival;
  }
  return nullptr;
}

const operation* scheduler::user_of(address begin, std::size_t bytes) const {
  return conflict(host_, {begin, bytes, touch_kind::write});
}

std::shared_ptr<const operation> scheduler::enqueue(std::size_t queue, operation next) {
  work_queue& target = queues_[queue];
  next.queue = queue;
  next.number = ++target.enqueued;
  if (target.unobserved.empty()) target.time = std::max(target.time, present_[target.gpu]);
  next.takes_time = next.seconds > 0 || next.awaited;
  target.clock.raise(queue, next.number);
  if (next.awaited) target.clock.join(next.awaited->ordered_after);
  next.ordered_after = target.clock;
  auto work = std::make_shared<operation>(std::move(next));
  target.pending.push_back(work);
  target.unobserved.push_back(work);
  return work;
}

std::shared_ptr<const operation> scheduler::last_unobserved(std::size_t queue) const {
  const auto& unobserved = queues_[queue].unobserved;
  return unobserved.empty() ? nullptr : unobserved.back();
}

bool scheduler::keeps_busy(std::size_t queue) const {
  return std::ranges::any_of(queues_[queue].unobserved, [](const auto& work) { return work->takes_time; });
}

scheduler::work_queue* scheduler::choose_ready_queue() {
  work_queue* chosen = nullptr;
  std::size_t total_weight = 0;
  for (work_queue& queue : queues_) {
    if (queue.pending.empty()) continue;
    const auto& awaited = queue.pending.front()->awaited;
    if (awaited && !awaited->done) continue;
    total_weight += queue.weight;
    if (dice_.below(total_weight) < queue.weight) chosen = &queue;
  }
  return chosen;
}

bool scheduler::step() {
  work_queue* queue = choose_ready_queue();
  if (queue == nullptr) return false;
  const std::shared_ptr<operation> work = std::move(queue->pending.front());
  queue->pending.pop_front();

  double start = queue->time;
  if (work->awaited) start = std::max(start, std::exchange(work->awaited, nullptr)->end);
  if (work->runs_on) start = std::max(start, work->runs_on->free_at);
  queue->time = work->end = start + work->seconds;
  if (work->runs_on) work->runs_on->free_at = work->end;

  if (work->effect) std::exchange(work->effect, nullptr)();
  work->done = true;
  return true;
}

void scheduler::drift() {
  while (dice_.below(100) < drift_percent_ && step()) {
  }
}

void scheduler::abandon() {
  for (work_queue& queue : queues_) {
    queue.pending.clear();
    queue.unobserved.clear();
  }
}

void scheduler::observe(const operation& ended) {
  host_.join(ended.ordered_after);
  double& present = present_[queues_[ended.queue].gpu];
  present = std::max(present, ended.end);
  for (work_queue& queue : queues_) {
    while (!queue.unobserved.empty() && observed(*queue.unobserved.front())) queue.unobserved.pop_front();
  }
}

}  // namespace cuda_double

#include "thread_scheduler.hpp"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <utility>

namespace cuda_double {
namespace {

constexpr std::size_t clock_readings_per_spin = 32;

void await_turn(thread_scheduler::thread& own) {
  while (sem_wait(&own.turn) != 0) {  // A signal has interrupted it.
  }
}

moment woken_by(const moment& waker) {
  moment woken = waker.after(cost::wake_up);
  ++woken.wake_ups;
  return woken;
}

}  // namespace

thread_local thread_scheduler::thread* thread_scheduler::caller = nullptr;

thread_scheduler::thread_scheduler() {
  caller = new thread;
  started_.emplace(pthread_self(), caller);
}

moment thread_scheduler::now() const {
  if (caller != nullptr) return caller->time;
  std::fputs("cuda double: a thread that is older than virtual time has called CUDA\n", stderr);
  std::abort();
}

void thread_scheduler::advance_to(const moment& due) {
  if (due.seconds <= caller->time.seconds) return;
  make_due(*caller, due);
  run_next();
}

void thread_scheduler::spin() {
  advance_to(now().after(cost::spin));
  caller->time.round_trips = std::max(caller->time.round_trips, most_round_trips_);
}

double thread_scheduler::read_clock() {
  if (++caller->clock_readings >= clock_readings_per_spin) spin();
  return now().seconds;
}

bool thread_scheduler::wait(const void* address, double deadline) {
  thread& own = *caller;
  own.waiting = waiting_.emplace(address, &own);
  if (deadline != never) own.due = due_.emplace(std::max(deadline, own.time.seconds), &own);
  run_next();
  return !std::exchange(own.timed_out, false);
}

std::size_t thread_scheduler::wake(const void* address, std::size_t most) {
  std::size_t woken = 0;
  for (auto next = waiting_.lower_bound(address); woken < most && next != waiting_.end() && next->first == address;) {
    thread& sleeper = *next->second;
    next = waiting_.erase(next);
    sleeper.waiting.reset();
    make_due(sleeper, woken_by(now()));
    ++woken;
  }
  return woken;
}

void thread_scheduler::admit(thread& started, pthread_t id) {
  started_.emplace(id, &started);
  make_due(started, woken_by(now()));
}

void thread_scheduler::enter(thread& own) {
  await_turn(own);
  caller = &own;
}

void thread_scheduler::leave() {
  started_.erase(pthread_self());
  wake(caller, all);
  delete std::exchange(caller, nullptr);
  sem_post(&take_next().turn);
}

void thread_scheduler::join(pthread_t id) {
  if (const auto running = started_.find(id); running != started_.end()) wait(running->second);
}

void thread_scheduler::make_due(thread& which, const moment& due) {
  if (which.due) due_.erase(*which.due);
  which.due = due_.emplace(due.seconds, &which);
  which.time = due;
  which.clock_readings = 0;
}

thread_scheduler::thread& thread_scheduler::take_next() {
  if (due_.empty()) {
    std::fputs("cuda double: deadlock: every thread waits for another\n", stderr);
    std::abort();
  }
  thread& next = *due_.begin()->second;
  next.time.seconds = due_.begin()->first;
  due_.erase(due_.begin());
  next.due.reset();
  next.timed_out = next.waiting.has_value();
  if (next.waiting) waiting_.erase(*next.waiting);
  next.waiting.reset();
  return next;
}

void thread_scheduler::run_next() {
  thread& own = *caller;
  thread& next = take_next();
  most_round_trips_ = std::max(most_round_trips_, next.time.round_trips);
  if (&next == &own) return;
  sem_post(&next.turn);
  await_turn(own);
}

}  // namespace cuda_double

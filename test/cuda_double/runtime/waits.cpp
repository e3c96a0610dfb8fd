// How a host thread waits for the GPUs' work, which is when that work runs at the latest.
#include <utility>

#include "world.hpp"

namespace cuda_double {
namespace {

constexpr std::size_t most_fruitless_queries = 64;

/// Other threads' calls come in between while `sleep` has the lock released.
template <class Sleep>
void pause_call(world& w, Sleep sleep) {
  const std::pair paused{w.current_call, w.call_is_failing};
  ++w.stats.sleeping_threads;
  sleep();
  --w.stats.sleeping_threads;
  w.current_call = paused.first;
  w.call_is_failing = paused.second;
}

void sleep_until(world& w, const moment& due) {
  const moment resumed = later_of(w.now(), due);
  w.caller().call_seconds = 0;
  pause_call(w, [&] {
    runtime_mutex().unlock();
    w.spec.clock->advance_to(resumed);
    runtime_mutex().lock();
  });
}

moment known_to_host(const operation& ended) {
  moment known = ended.end.after(cost::completion_latency);
  ++known.round_trips;
  return known;
}

void run_what_can(world& w, const operation& target) {
  if (w.spec.clock != nullptr) {
    w.work.run_ready_by(w.spec.clock->now().seconds);
    return;
  }
  while (!target.done && w.work.step()) {
  }
}

}  // namespace

bool world::has_ended(const operation& target) const {
  return target.done && (spec.clock == nullptr || known_to_host(target).seconds <= now().seconds);
}

void world::run_until(const operation& target) {
  while (true) {
    if (!held) run_what_can(*this, target);
    if (sticky_error != cudaSuccess) throw refusal{sticky_error};
    if (target.done) break;
    const auto progress = spec.clock != nullptr && !held ? work.next_progress(target) : std::nullopt;
    if (progress) {
      moment due = now();
      due.seconds = *progress;
      sleep_until(*this, due);
    } else {
      pause_call(*this, [&] { changed.wait(runtime_mutex()); });
    }
  }
  if (!has_ended(target)) sleep_until(*this, known_to_host(target));
}

void world::synchronize(const operation& target) {
  run_until(target);
  work.observe(target);
  for (const auto& [handle, each] : pools) trim(*each, each->release_threshold);
}

void world::synchronize_gpu(int ordinal) {
  if (spec.strict) refuse(rule::default_stream, cudaErrorNotPermitted, "it waits for the application's work");
  std::vector<std::shared_ptr<const operation>> last_ones;
  for (const std::size_t queue : gpu_at(ordinal).queues) {
    if (auto last = work.last_unobserved(queue)) last_ones.push_back(std::move(last));
  }
  for (const auto& last : last_ones) synchronize(*last);
}

void world::synchronize_before_free(int ordinal, address begin, std::size_t bytes) {
  if (spec.strict || call_is_failing) return;
  synchronize_gpu(ordinal);
  while (const auto on_another_gpu = work.user_of(begin, bytes)) synchronize(*on_another_gpu);
}

void world::poll(const operation& target, std::size_t& fruitless_queries) {
  caller().call_seconds += cost::event_call;
  if (!has_ended(target)) {
    // Only in the timed mode does polling bring the end nearer.
    const bool may_go_on = spec.clock != nullptr && !spec.strict;
    if (may_go_on || ++fruitless_queries <= most_fruitless_queries) throw refusal{cudaErrorNotReady};
    forbid_spinning(target, "the work is being polled");
    fruitless_queries = 0;
    run_until(target);
  }
  work.observe(target);
}

void world::forbid_spinning(const operation& awaited, const char* detail) {
  // After a fault, a wait that spins may be the only one left.
  if (spec.strict && !work.observed(awaited) && failed_call.empty()) report(rule::spinning_wait, detail);
}

}  // namespace cuda_double

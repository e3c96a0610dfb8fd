#pragma once

#include <yoke/detail/observe/run_tracer.hpp>
#include <yoke/detail/observe/run_watch.hpp>
#include <yoke/detail/process/float_environment.hpp>
#include <yoke/detail/runtime/alarm.hpp>
#include <yoke/detail/runtime/buffer_locks.hpp>
#include <yoke/detail/runtime/device_loads.hpp>
#include <yoke/detail/runtime/device_set.hpp>
#include <yoke/detail/runtime/entry_points.hpp>
#include <yoke/detail/runtime/epoch_driver.hpp>
#include <yoke/detail/runtime/epoch_request.hpp>
#include <yoke/detail/runtime/replay_team.hpp>
#include <yoke/detail/runtime/stall_watch.hpp>
#include <yoke/detail/schedule/run_info.hpp>
#include <yoke/detail/sync/body_scope.hpp>
#include <yoke/detail/sync/memory_arbiter.hpp>
#include <yoke/detail/tuning/dispatch.hpp>
#include <yoke/detail/util/clock.hpp>
#include <yoke/error.hpp>

#include <unistd.h>

#include <cstddef>
#include <cstdio>
#include <functional>
#include <memory>
#include <mutex>
#include <new>
#include <optional>
#include <stop_token>
#include <utility>
#include <vector>

namespace yoke::detail {

/// The threads and queues that carry one run at a time over all the devices. Runs that overlap have a run context each.
/// They share no buffer, so no command of one ever waits for another's.
class run_context final : public completion_sink {
 public:
  /// `mutex` guards the dispatchers of all the executor's run contexts, since they share memory and models.
  /// `source` is a list of descriptors or the first run context's devices. Only the first has no `threads` to share.
  template <class Source>
  run_context(std::mutex& mutex, memory_arbiter& arbiter, device_loads& loads, thread_cache* threads,
              const Source& source)
      : mutex_(&mutex), arbiter_(&arbiter), loads_(&loads), threads_(threads), devices_(source, *this) {}
  run_context(const run_context&) = delete;
  run_context& operator=(const run_context&) = delete;
  ~run_context() = default;

  [[nodiscard]] device_set& devices() { return devices_; }
  /// Use it under the lock.
  [[nodiscard]] epoch_driver& driver() { return driver_; }
  [[nodiscard]] memory_arbiter::claim& claim() { return claim_; }
  /// Under the lock.
  void end_run() { arbiter_->end_run(claim_); }

  void trace_with(std::unique_ptr<run_tracer> tracer) { tracer_ = std::move(tracer); }

  /// Works as the first host device until the epoch is over. False when it was stopped before its end.
  bool run_epoch(const std::shared_ptr<session>& state, const epoch_request& next, const run_request& request,
                 const run_watch* observers, run_totals& totals) {
    if (made_in.is_inherited()) throw error("a run cannot go on in the child of a fork; start a new one there");
    const std::stop_token& stop = request.stop;
    const buffer_locks& buffers = *next.buffers;
    const own_arithmetic quietly;
    // Before any item starts, since this thread may be descheduled while the devices work.
    const std::stop_callback on_stop(stop, [this] { interrupt(); });
    std::unique_lock lock(*mutex_);
    const device_loads::entry listed(*loads_, driver_.table(), epoch_started_);
    if (!arbiter_->begin_epoch(claim_, buffers.graph()->bytes, request.from_a_body, lock, stop)) return false;
    const memory_turn during(*this);
    arithmetic = quietly.users();
    observers_ = observers;
    return driver_.run_epoch(state, buffers, totals, stop.stop_possible(), [&](const dispatcher& schedule) {
      epoch_started_ = clock_seconds();
      begin_backlogs(totals.epochs == 0);
      if (tracer_) tracer_->begin_epoch(buffers.graph(), schedule, epoch_started_);
      // A stage's results go to other ranks, so it would gain little.
      driver_.open(next.left, stop.stop_possible(), !request.is_stage);
      const replay_request allowed{next.most_at_once, tracer_ != nullptr, &prepare_};
      if (replay_window* const epochs = driver_.plan_epochs(allowed)) {
        epochs->epoch_count = next.count;
        play(*epochs, 0, stop, lock);
      } else {
        driver_.begin();
        serve(stop, lock);
        replay_loops(allowed, stop, lock);
      }
      const double seconds = now();
      if (tracer_) {
        tracer_->write();
        totals.info.trace_seconds += now() - seconds;
      }
      return seconds;
    });
  }

  void complete(command& done, outcome result) noexcept override {
    const auto lock = lock_soon();
    if (tracer_) tracer_->note(done.step(), result, clock_seconds());
    stalls_.note_progress(done.step().device);
    const double at = now();
    if (done.step().what == action::run) {
      loads_->note_item_end(done.step().device, epoch_started_ + at);
      if (!driver_.schedule().context().split_tasks.empty()) update_backlogs(at, done.step().device);
    }
    driver_.complete(done, std::move(result), at);
    pass_on(at);
  }

  [[nodiscard]] bool cancelled() const noexcept override { return driver_.has_failed() || is_exiting; }

  [[nodiscard]] thread_cache* shared_threads() const noexcept override { return threads_; }

 private:
  /// It ends under the lock.
  class memory_turn {
   public:
    explicit memory_turn(run_context& context) : context_(&context) {}
    memory_turn(const memory_turn&) = delete;
    memory_turn& operator=(const memory_turn&) = delete;
    ~memory_turn() { context_->arbiter_->end_epoch(context_->claim_); }

   private:
    run_context* context_;
  };

  [[nodiscard]] double now() const { return clock_seconds() - epoch_started_; }

  /// What is queued now says little about later epochs. Those see other runs as a device that has become slower.
  void begin_backlogs(bool is_first_epoch) {
    is_first_epoch_ = is_first_epoch;
    driver_.table().knows_backlogs = false;
    for (device_state& each : driver_.table().devices) each.backlog = 0;
    update_backlogs(0, std::nullopt);
  }

  /// What other runs queue behind this one's items does not delay those, so a device counts only while it has none, or
  /// when one has `ended_on` it.
  void update_backlogs(double at, std::optional<std::size_t> ended_on) {
    device_table& table = driver_.table();
    table.knows_backlogs = table.knows_backlogs || (is_first_epoch_ && loads_->runs_in_epochs() > 1);
    for (std::size_t i = 0; table.knows_backlogs && i < table.devices.size(); ++i) {
      device_state& each = table.devices[i];
      if (!each.in_flight.empty() && ended_on != i) continue;
      const double wait = loads_->backlog_seconds(i, each.traits.task_lanes, epoch_started_ + at, &table);
      each.backlog = wait > 0 ? at + wait : 0;
    }
  }

  [[nodiscard]] std::unique_lock<std::mutex> lock_soon() {
    std::unique_lock lock(*mutex_, std::try_to_lock);
    if (lock) return lock;
    for (const double until = clock_seconds() + tuning::lock_spin_seconds; clock_seconds() < until;) {
      if (lock.try_lock()) return lock;
    }
    lock.lock();
    return lock;
  }

  /// Until no command is in flight.
  void serve(const std::stop_token& stop, std::unique_lock<std::mutex>& lock) {
    if (stop.stop_requested()) driver_.stop();  // interrupt() may have come too early.
    pass_on(now());
    watch_for_stalls(clock_seconds());
    lock.unlock();
    devices_.callers_device().serve();
    if (observers_ != nullptr) await_telling();
    lock.lock();
  }

  void replay_loops(const replay_request& allowed, const std::stop_token& stop, std::unique_lock<std::mutex>& lock) {
    while (driver_.is_parked()) {
      const double planned_at = now();
      if (replay_window* const passes = driver_.plan_passes(allowed, planned_at)) {
        play(*passes, planned_at, stop, lock);
      } else {
        serve(stop, lock);
      }
    }
  }

  void play(replay_window& window, double planned_at, const std::stop_token& stop, std::unique_lock<std::mutex>& lock) {
    if (stop.stop_requested()) driver_.stop();
    const bool has_prefetches = driver_.in_progress();
    if (has_prefetches) driver_.submit_ready(planned_at);
    team_.cast(window);
    is_replaying_ = true;
    watch_for_stalls(epoch_started_ + planned_at);
    lock.unlock();
    team_.play();
    lock.lock();
    is_replaying_ = false;
    if (observers_ != nullptr) {
      lock.unlock();
      await_telling();
      lock.lock();
    }
    if (tracer_) tracer_->note(window, clock_seconds());
    const double seconds = now() - planned_at;
    if (has_prefetches) serve(stop, lock);
    driver_.end_window(window, seconds);
  }

  void pass_on(double at) {
    driver_.submit_ready(at);
    if (driver_.in_progress()) {
      alarm_.ring_by(epoch_started_ + driver_.schedule().wake_at());
    } else {
      devices_.callers_device().dismiss();
    }
  }

  void interrupt() {
    const std::scoped_lock lock(*mutex_);
    if (is_busy()) driver_.stop();
  }

  void look_again() {
    if (driver_.in_progress()) {
      driver_.wake(now());
      pass_on(now());
    }
    if (is_watching()) report_stalls();
  }

  [[nodiscard]] bool is_busy() const { return driver_.in_progress() || is_replaying_; }

  /// With nobody to tell, a run needs no thread for the alarm.
  [[nodiscard]] bool is_watching() const { return is_busy() && (observers_ != nullptr || on_terminal_); }

  void watch_for_stalls(double from) {
    if (is_watching()) alarm_.ring_by(from + tuning::stall::interval_seconds);
  }

  /// On the alarm's thread, which holds the lock before and after.
  [[gnu::cold]] void report_stalls() {
    const double at = clock_seconds();
    watch_for_stalls(at);
    if (at < looked_at_ + tuning::stall::interval_seconds / 2) return;  // The alarm was set for the dispatcher.
    looked_at_ = at;
    std::vector<device_stall> found;
    try {
      found = stalls_.look(driver_.table(), at, [this](std::size_t device) { return due_on(device); });
    } catch (const std::bad_alloc&) {
      return;  // A warning is no reason to fail the run.
    }
    if (found.empty()) return;
    const run_watch* const observers = observers_;
    std::unique_lock telling(telling_);
    mutex_->unlock();  // An observer may request a stop, and a terminal may block.
    for (const device_stall& each : found) {
      if (on_terminal_) std::fprintf(stderr, "\ryoke: %s\n", each.message.c_str());
      if (observers == nullptr) continue;
      const body_scope inside(*this, nullptr);  // So that a wait for its own run is an error, not a hang.
      observers->device_stalled(each);
    }
    telling.unlock();
    mutex_->lock();
  }

  stall_watch::due_work due_on(std::size_t device) {
    const dispatcher& schedule = driver_.schedule();
    if (!is_replaying_) {
      return stall_watch::in_flight_on(driver_.table(), device,
                                       [&](std::size_t task, std::size_t on) { return schedule.is_timed(task, on); });
    }
    stall_watch::due_work due{.seconds = schedule.window_seconds()};
    std::size_t ops = 0;
    team_.for_each_at_work([&](const instruction& step, std::size_t ops_begun) {
      if (step.device != device) return;
      due.first = &step;
      ops += ops_begun;
    });
    stalls_.note_count(device, ops);
    return due;
  }

  void await_telling() { const std::scoped_lock told(telling_); }

  std::mutex* mutex_;
  memory_arbiter* arbiter_;
  device_loads* loads_;
  thread_cache* threads_;
  memory_arbiter::claim claim_{this, [this] { driver_.clear_up(); }};
  double epoch_started_ = 0;
  bool is_first_epoch_ = false;
  std::unique_ptr<run_tracer> tracer_;  // Null unless YOKE_TRACE is set.
  device_set devices_;
  epoch_driver driver_{devices_.pointers(), devices_.has_stand_in};
  replay_team team_{*this, devices_.pointers(), devices_.callers_position()};
  std::function<bool(const recording&)> prepare_ = [this](const recording& script) { return team_.prepare(script); };
  bool is_replaying_ = false;
  stall_watch stalls_{devices_.backends.size()};
  double looked_at_ = 0;
  const run_watch* observers_ = nullptr;  // Of the epoch in progress.
  bool on_terminal_ = ::isatty(STDERR_FILENO) != 0;
  std::mutex telling_;  // Held while observers hear of a stall, so that their run does not end meanwhile.
  alarm_clock alarm_{*mutex_, [this] { look_again(); }};
};

}  // namespace yoke::detail

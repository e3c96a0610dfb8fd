#pragma once

#include <yoke/detail/observe/run_tracer.hpp>
#include <yoke/detail/observe/run_watch.hpp>
#include <yoke/detail/process/float_environment.hpp>
#include <yoke/detail/runtime/alarm.hpp>
#include <yoke/detail/runtime/buffer_locks.hpp>
#include <yoke/detail/runtime/device_set.hpp>
#include <yoke/detail/runtime/entry_points.hpp>
#include <yoke/detail/runtime/stall_watch.hpp>
#include <yoke/detail/runtime/submitter.hpp>
#include <yoke/detail/schedule/run_info.hpp>
#include <yoke/detail/schedule/session.hpp>
#include <yoke/detail/sync/body_scope.hpp>
#include <yoke/detail/sync/memory_arbiter.hpp>
#include <yoke/detail/util/clock.hpp>
#include <yoke/error.hpp>

#include <unistd.h>

#include <atomic>
#include <cstddef>
#include <cstdio>
#include <memory>
#include <mutex>
#include <stop_token>
#include <utility>
#include <vector>

namespace yoke::detail {

/// The threads and queues that carry one run at a time over all the devices. Runs that overlap have a run context each.
/// They share no buffer, so no command of one ever waits for another's.
class run_context final : public completion_sink {
 public:
  /// What a run has done so far.
  struct counters {
    std::size_t epochs = 0;
    std::vector<device_report> devices;
    run_info info;
  };

  /// `mutex` guards the dispatchers of all the executor's run contexts, since they share memory and models.
  /// `source` is a list of descriptors or the first run context's devices.
  template <class Source>
  run_context(std::mutex& mutex, memory_arbiter& arbiter, const Source& source)
      : mutex_(&mutex), arbiter_(&arbiter), devices_(source, *this) {
    host_.devices.back().host_tasks_only = devices_.has_stand_in;
    host_.rooms.reclaim = evict_idle_buffer;
  }
  run_context(const run_context&) = delete;
  run_context& operator=(const run_context&) = delete;
  ~run_context() = default;

  [[nodiscard]] device_set& devices() { return devices_; }
  [[nodiscard]] device_table& host() { return host_; }
  [[nodiscard]] memory_arbiter::claim& claim() { return claim_; }
  /// Under the lock.
  void end_run() { arbiter_->end_run(claim_); }

  void trace_with(std::unique_ptr<run_tracer> tracer) { tracer_ = std::move(tracer); }

  /// Graphs keep their sessions by this.
  [[nodiscard]] const std::shared_ptr<const void>& identity() const { return identity_; }
  void forget_sessions() { identity_ = std::make_shared<char>(); }

  /// Under the lock, between epochs: frees what the last graph has left on the devices that nobody could evict.
  void clear_up() {
    const auto previous = std::exchange(last_run_, {}).lock();
    if (previous && previous->schedule() != nullptr) previous->schedule()->step_aside();
  }

  /// Works as the first host device until the epoch is over. False when it was stopped before its end.
  bool run_epoch(const std::shared_ptr<session>& state, const buffer_locks& buffers, std::size_t epochs_left,
                 const run_request& request, const run_watch* observers, counters& totals) {
    if (made_in.is_inherited()) throw error("a run cannot go on in the child of a fork; start a new one there");
    const std::stop_token& stop = request.stop;
    const own_arithmetic quietly;
    // Before any item starts, since this thread may be descheduled while the devices work.
    const std::stop_callback on_stop(stop, [this] { interrupt(); });
    std::unique_lock lock(*mutex_);
    if (!arbiter_->begin_epoch(claim_, buffers.graph()->bytes, request.from_a_body, lock, stop)) return false;
    const epoch_scope during(*this, buffers);
    buffers.begin_epoch(host_);
    if (last_run_.owner_before(state) || state.owner_before(last_run_)) {
      clear_up();
      last_run_ = state;
    }
    dispatcher& schedule = state->prepare(buffers.graph());
    for (std::size_t i = 0; i < totals.devices.size(); ++i) host_.devices[i].counters = std::move(totals.devices[i]);
    if (tracer_) tracer_->begin_epoch(buffers.graph(), schedule, clock_seconds());
    current_ = &schedule;
    arithmetic = quietly.users();
    observers_ = observers;
    cancelled_.store(false, std::memory_order_relaxed);
    epoch_started_ = clock_seconds();
    schedule.begin_epoch(epochs_left, stop.stop_possible());
    if (stop.stop_requested()) schedule.stop();  // interrupt() may have come too early.
    pass_on();
    watch_for_stalls(epoch_started_);
    lock.unlock();
    devices_.callers_device().serve();
    if (observers != nullptr) await_telling();
    lock.lock();
    const double seconds = now();
    if (tracer_) {
      tracer_->write();
      totals.info.trace_seconds += now() - seconds;
    }
    const bool finished = schedule.end_epoch(seconds);
    state->account(totals.epochs, seconds, totals.info);
    for (std::size_t i = 0; i < totals.devices.size(); ++i) totals.devices[i] = std::move(host_.devices[i].counters);
    return finished;
  }

  void complete(command& done, outcome result) noexcept override {
    const auto lock = lock_soon();
    if (tracer_) tracer_->note(done, result, clock_seconds());
    stalls_.note_progress(done.device);
    commands_.complete(*current_, done, std::move(result), now());
    pass_on();
  }

  [[nodiscard]] bool cancelled() const noexcept override {
    return cancelled_.load(std::memory_order_relaxed) || is_exiting;
  }

 private:
  /// It ends under the lock.
  class epoch_scope {
   public:
    epoch_scope(run_context& context, const buffer_locks& buffers) : context_(&context), buffers_(&buffers) {}
    epoch_scope(const epoch_scope&) = delete;
    epoch_scope& operator=(const epoch_scope&) = delete;

    ~epoch_scope() {
      buffers_->end_epoch();
      context_->arbiter_->end_epoch(context_->claim_);
    }

   private:
    run_context* context_;
    const buffer_locks* buffers_;
  };

  [[nodiscard]] double now() const { return clock_seconds() - epoch_started_; }

  /// The dispatcher holds the lock for microseconds, and waking from a sleep on it can take hundreds.
  [[nodiscard]] std::unique_lock<std::mutex> lock_soon() {
    constexpr double patience = 50e-6;
    std::unique_lock lock(*mutex_, std::try_to_lock);
    if (lock) return lock;
    for (const double until = clock_seconds() + patience; clock_seconds() < until;) {
      if (lock.try_lock()) return lock;
    }
    lock.lock();
    return lock;
  }

  void pass_on() {
    if (current_->failed()) cancelled_.store(true, std::memory_order_relaxed);
    commands_.submit_ready();
    if (current_->epoch_over()) {
      current_ = nullptr;
      devices_.callers_device().dismiss();
    } else {
      alarm_.ring_by(epoch_started_ + current_->wake_at());
    }
  }

  void interrupt() {
    const std::scoped_lock lock(*mutex_);
    if (current_ != nullptr) current_->stop();
  }

  void look_again() {
    if (current_ == nullptr) return;
    current_->wake(now());
    pass_on();
    if (is_watching()) report_stalls();
  }

  /// With nobody to tell, a run needs no thread for the alarm.
  [[nodiscard]] bool is_watching() const { return current_ != nullptr && (observers_ != nullptr || on_terminal_); }

  void watch_for_stalls(double from) {
    if (is_watching()) alarm_.ring_by(from + tuning::stall::interval_seconds);
  }

  /// On the alarm's thread, which holds the lock before and after.
  [[gnu::cold]] void report_stalls() {
    const double at = clock_seconds();
    watch_for_stalls(at);
    if (at < looked_at_ + tuning::stall::interval_seconds / 2) return;  // The alarm was set for the dispatcher.
    looked_at_ = at;
    const std::vector<device_stall> found = stalls_.look(
        host_, at, [this](std::size_t task, std::size_t device) { return current_->is_timed(task, device); });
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

  void await_telling() { const std::scoped_lock told(telling_); }

  std::mutex* mutex_;
  memory_arbiter* arbiter_;
  memory_arbiter::claim claim_{this, [this] { clear_up(); }};
  std::shared_ptr<const void> identity_ = std::make_shared<char>();
  std::weak_ptr<session> last_run_;
  dispatcher* current_ = nullptr;  // While commands are in flight.
  double epoch_started_ = 0;
  std::atomic<bool> cancelled_ = false;
  std::unique_ptr<run_tracer> tracer_;  // Null unless YOKE_TRACE is set.
  device_set devices_;
  device_table host_{devices_.traits()};
  submitter commands_{host_, devices_.pointers()};
  stall_watch stalls_{host_.devices.size()};
  double looked_at_ = 0;
  const run_watch* observers_ = nullptr;  // Of the epoch in progress.
  bool on_terminal_ = ::isatty(STDERR_FILENO) != 0;
  std::mutex telling_;  // Held while observers hear of a stall, so that their run does not end meanwhile.
  alarm_clock alarm_{*mutex_, [this] { look_again(); }};
};

}  // namespace yoke::detail

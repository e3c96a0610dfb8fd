#pragma once

#include <yoke/detail/graph/graph_state.hpp>
#include <yoke/detail/observe/run_watch.hpp>
#include <yoke/detail/process/fork.hpp>
#include <yoke/detail/runtime/engine.hpp>
#include <yoke/detail/runtime/entry_points.hpp>
#include <yoke/detail/runtime/run_services.hpp>
#include <yoke/detail/sync/body_scope.hpp>
#include <yoke/detail/sync/deadlock_detector.hpp>
#include <yoke/detail/sync/queued_run.hpp>
#include <yoke/detail/sync/reentrant_lock.hpp>
#include <yoke/detail/sync/run_turn.hpp>
#include <yoke/detail/sync/waiter_id.hpp>
#include <yoke/error.hpp>

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <chrono>
#include <cstdint>
#include <exception>
#include <functional>
#include <future>
#include <iterator>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

namespace yoke::detail {

/// A run on one of the executor's threads. It keeps its place among all that the thread which launched it does with its
/// graph and its buffers.
class background_run final : queued_run {
 public:
  background_run(std::shared_ptr<engine> runner, std::shared_ptr<graph_state> graph, run_request request)
      : runner_(std::move(runner)),
        services_(runner_->contexts().services()),
        graph_(std::move(graph)),
        request_(std::move(request)),
        forward_(request_.stop, stopper{this}) {
    list_buffers();
    std::fegetenv(&arithmetic_);
    request_.stop = stop_.get_token();
    request_.on_start = [this] {
      has_started_ = true;
      withdraw();
    };
    if (!request_.ranks) request_.parks_on = [this](reentrant_lock& busy) { return park_on(busy); };
    try {
      reserve();
      // Another run, or another rank, may be waiting for it.
      const bool is_urgent = is_inside_a_run() || request_.ranks;
      has_left_ = services_->background.submit(position_.step, request_.epochs.value_or(SIZE_MAX), is_urgent,
                                               [this] { return attempt(); });
      if (stop_.stop_requested()) wake();
    } catch (const std::system_error& cause) {
      leave();
      throw error(std::string("cannot start a thread for the run: ") + cause.what());
    } catch (...) {
      leave();
      throw;
    }
  }
  background_run(const background_run&) = delete;
  background_run& operator=(const background_run&) = delete;

  ~background_run() {
    if (ended_on_ == std::this_thread::get_id()) return;  // Its own predicate has owned it.
    // An exception may have skipped the stop that an endless run was waiting for.
    if (std::uncaught_exceptions() > exceptions_ || is_waiting_for_caller()) request_stop();
    const blocked_scope while_waiting;
    const deadlock_detector listed({.awaits = is_held_up_by(), .drops_errors = true});
    if (listed.is_called_off()) request_stop();
    if (is_inside_a_run()) insist();
    has_left_.wait();
  }

  /// Destroys it, unless the run could never end: its thread is in another process, or may be waiting for a body or
  /// predicate that has called exit().
  static void dispose_of(std::unique_ptr<background_run> run) {
    if (!run) return;
    const bool is_exiting = exit_watch::thread_is_ending && is_inside_a_run();
    if (run->made_in_.is_inherited() || is_exiting) never_destroy(run.release());
  }

  void request_stop() {
    if (!made_in_.is_inherited() && stop_.request_stop()) wake();
  }

  template <class Duration>
  [[nodiscard]] bool wait_for(Duration timeout) const {
    require_own_process();
    const blocked_scope while_waiting;
    if (timeout > Duration::zero() && !done()) wake();
    return result_.wait_for(timeout) == std::future_status::ready;
  }

  [[nodiscard]] bool done() const { return result_.wait_for(std::chrono::seconds(0)) == std::future_status::ready; }

  [[nodiscard]] const report& wait() const {
    require_own_process();
    if (is_waiting_for_caller())
      throw error("a run cannot wait for another that needs its graph or one of its buffers");
    const blocked_scope while_waiting;
    const deadlock_detector listed({is_held_up_by()});
    listed.throw_if_called_off();
    if (!done()) is_inside_a_run() ? insist() : wake();
    return result_.get();
  }

 private:
  struct stopper {
    background_run* run;

    void operator()() const { run->request_stop(); }
  };

  void wake() const noexcept override {
    if (!made_in_.is_inherited()) services_->background.hurry(position_.step);
  }

  void insist() const noexcept override {
    may_park_ = false;
    if (!made_in_.is_inherited()) services_->background.hurry(position_.step, true);
  }

  bool park_on(reentrant_lock& busy) {
    if (!may_park_ || stop_.stop_requested()) return false;
    if (!busy.park()) insist();  // Nothing would wake it, so it comes back to wait without a place.
    return has_parked_ = true;
  }

  void require_own_process() const {
    if (made_in_.is_inherited() && !done()) throw error("this run goes on in the process that forked this one");
  }

  void list_buffers() {
    const std::scoped_lock lock(graph_->structure);
    for (const task& job : graph_->tasks) {
      for (const access& through : job.accesses) {
        buffers_.push_back(through.buffer);
        std::ranges::move(shared_storage::of(*through.buffer).region().aliases(), std::back_inserter(buffers_));
      }
    }
  }

  template <class Visit>
  void for_each_lock(Visit visit) const {
    visit(graph_->user);
    for (const std::shared_ptr<storage>& each : buffers_) visit(shared_storage::of(*each).user());
  }

  void reserve() const {
    // A run that needs one of the launcher's own locks cannot start before the launcher's has ended.
    if (is_inside_a_run() && (needs_callers_lock() || is_callers(graph_->epoch->user()))) return;
    for_each_lock([this](reentrant_lock& each) { each.reserve(position_, *this); });
    graph_->epoch->user().reserve(position_, *this);  // To the end, since a run does not hold it.
  }

  void withdraw() const {
    for_each_lock([&](reentrant_lock& each) { each.withdraw(position_); });
  }

  void leave() const {
    withdraw();
    graph_->epoch->user().withdraw(position_);
  }

  static bool is_callers(reentrant_lock& which) { return which.held_by_caller() || which.held_above(body_owner); }

  [[nodiscard]] bool needs_callers_lock() const {
    bool held = false;
    for_each_lock([&](reentrant_lock& each) { held = held || is_callers(each); });
    return held;
  }

  [[nodiscard]] std::function<bool(const waiter_id&)> is_held_up_by() const {
    return [this](const waiter_id& other) { return other.works_for(position_) && !done(); };
  }

  [[nodiscard]] bool is_waiting_for_caller() const {
    if (!is_inside_a_run() || done()) return false;
    return has_started_ ? waiter_id().works_for(position_) : needs_callers_lock() && !stop_.stop_requested();
  }

  /// The thread takes on what a new one would have inherited from the launcher, and leaves none of it behind. False
  /// when the run has parked.
  bool attempt() {
    if (request_.turn && !stop_.stop_requested() && request_.turn->park(*this)) return false;
    std::fesetenv(&arithmetic_);
    launched_at = position_;
    inside_an_observer = for_an_observer_;
    has_parked_ = false;
    try {
      report made = run_graph(*runner_, *graph_, request_);
      if (!has_parked_) promise_.set_value(std::move(made));
    } catch (...) {
      has_parked_ = false;
      promise_.set_exception(std::current_exception());
    }
    const bool has_ended = !has_parked_;
    if (has_ended) let_go();
    launched_at = {};
    inside_an_observer = false;
    std::fesetenv(FE_DFL_ENV);
    return has_ended;
  }

  void let_go() {
    leave();
    const std::shared_ptr<engine> runner = std::move(runner_);
    ended_on_ = std::this_thread::get_id();
    (void)std::exchange(request_, {});  // The predicate may own what others wait for, and even this object.
  }

  process_stamp made_in_;
  std::shared_ptr<engine> runner_;  // Until the run ends.
  std::shared_ptr<run_services> services_;
  std::shared_ptr<graph_state> graph_;
  run_request request_;
  std::fenv_t arithmetic_{};
  std::vector<std::shared_ptr<storage>> buffers_;
  program_position position_ = take_position();
  bool for_an_observer_ = works_for_an_observer();
  std::atomic<bool> has_started_ = false;  // It has its graph and its buffers.
  mutable std::atomic<bool> may_park_ = true;
  bool has_parked_ = false;  // In this attempt.
  std::atomic<std::thread::id> ended_on_;
  int exceptions_ = std::uncaught_exceptions();
  std::stop_source stop_;
  std::stop_callback<stopper> forward_;
  std::promise<report> promise_;
  std::shared_future<report> result_ = promise_.get_future();
  std::future<void> has_left_;
};

}  // namespace yoke::detail

#pragma once

#include <yoke/detail/backend/simulated/backend.hpp>
#include <yoke/detail/backend/simulated/event_queue.hpp>
#include <yoke/detail/backend/simulated/host_model.hpp>
#include <yoke/detail/backend/simulated/timer_noise.hpp>
#include <yoke/detail/process/float_environment.hpp>
#include <yoke/detail/runtime/epoch_driver.hpp>
#include <yoke/detail/runtime/epoch_request.hpp>

#include <chrono>
#include <cstddef>
#include <deque>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

namespace yoke::detail {

/// Drives epochs in virtual time, on the caller's thread, as run_context does in real time.
class simulated_context {
 public:
  using host_maker = std::function<std::unique_ptr<host_model>(event_queue&)>;

  /// Sees every command as it completes, and may change what the dispatcher is told.
  std::function<void(simulated_completion&)> on_completion;
  timer_noise noise;

  /// `told` is what the dispatcher is told of each device.
  simulated_context(const std::vector<device_traits>& told, bool has_stand_in, bool has_peer_links,
                    host_maker make_host)
      : make_host_(std::move(make_host)), driver_(open(told, has_peer_links), has_stand_in) {
    driver_.table().simulation = std::make_shared<char>();
  }
  simulated_context(const simulated_context&) = delete;
  simulated_context& operator=(const simulated_context&) = delete;
  ~simulated_context() = default;

  [[nodiscard]] epoch_driver& driver() { return driver_; }
  [[nodiscard]] const epoch_driver& driver() const { return driver_; }
  [[nodiscard]] double now() const { return events_.now(); }
  /// Between epochs.
  void pass_time(double seconds) { events_.advance_to(now() + seconds); }
  /// Real time spent in the dispatcher and the controller.
  [[nodiscard]] double dispatch_seconds() const { return dispatch_time_.count(); }

  void run_epoch(const std::shared_ptr<session>& state, const buffer_locks& buffers, const epoch_request& next,
                 bool stoppable, run_totals& totals) {
    const own_arithmetic quietly;
    if (!host_) host_ = make_host_(events_);
    began_ = now();
    const real_clock::time_point started = real_clock::now();
    driver_.run_epoch(state, buffers, totals, stoppable, [&](const dispatcher& /*schedule*/) {
      driver_.open(next.left, stoppable, host_->can_replay());
      const replay_request allowed{.most_passes = next.most_at_once, .prepare = &prepare_};
      if (replay_window* const epochs = driver_.plan_epochs(allowed)) {
        play(*epochs);
      } else {
        driver_.begin();
        serve();
        replay_loops(allowed);
      }
      if (host_) host_->return_to_caller();
      return elapsed();
    });
    dispatch_time_ += real_clock::now() - started;
  }

 private:
  using real_clock = std::chrono::steady_clock;

  std::vector<backend*> open(const std::vector<device_traits>& told, bool has_peer_links) {
    const auto submit = [this](command& next) {
      if (host_) guarded([&] { host_->submit(next); });
    };
    std::vector<backend*> opened;
    opened.reserve(told.size());
    for (const device_traits& each : told) opened.push_back(&backends_.emplace_back(each, has_peer_links, submit));
    return opened;
  }

  [[nodiscard]] double elapsed() const { return now() - began_; }

  /// Work that a real host would not do, and that dispatch_seconds() leaves out.
  template <class Work>
  void simulate(Work work) {
    const real_clock::time_point started = real_clock::now();
    work();
    dispatch_time_ -= real_clock::now() - started;
  }

  /// A throw leaves the model half changed, so it is dropped, and the epoch fails.
  template <class Work>
  void guarded(Work work) noexcept {
    try {
      work();
    } catch (...) {
      failure_ = std::current_exception();
      events_.clear();
      host_.reset();
    }
  }

  /// Until no command is in flight.
  void serve() {
    for (simulate([&] { submit_ready(); }); driver_.in_progress(); simulate([&] { submit_ready(); })) step();
  }

  void replay_loops(const replay_request& allowed) {
    while (driver_.is_parked()) {
      replay_window* const passes = driver_.plan_passes(allowed, elapsed());
      passes != nullptr ? play(*passes) : serve();
    }
  }

  void play(replay_window& window) {
    const double began = now();
    const bool has_prefetches = driver_.in_progress();
    if (has_prefetches) simulate([&] { submit_ready(); });
    if (host_) simulate([&] { guarded([&] { host_->play(window); }); });
    if (!host_) window.failure = failure_;
    for (std::size_t step = 0; step < window.outcomes.size(); ++step) {
      if (window.is_timed || !window.script->steps[step].on_gpu) noise.add_to(window.outcomes[step]);
    }
    const double seconds = now() - began;
    if (has_prefetches) serve();
    driver_.end_window(window, seconds);
  }

  void submit_ready() { driver_.submit_ready(elapsed()); }

  void step() {
    std::optional<simulated_completion> next;
    if (host_) simulate([&] { guarded([&] { next = await_completion(); }); });
    if (next) {
      driver_.complete(*next->done, next->reported, elapsed());
    } else if (host_) {
      driver_.wake(elapsed());
    } else {
      for (command& each : driver_.table().commands.all()) {
        if (each.submitted && !each.result) driver_.complete(each, {.error = failure_}, elapsed());
      }
    }
  }

  /// Nothing when the dispatcher's alarm comes first.
  std::optional<simulated_completion> await_completion() {
    const double alarm = began_ + driver_.schedule().wake_at();
    std::optional<simulated_completion> next = host_->next_completion(alarm);
    if (next) noise.add_to(next->reported);
    if (next && on_completion) on_completion(*next);
    if (next) return next;
    if (is_forever(alarm)) throw error("the simulated devices have stalled; this is a fault in yoke");
    events_.advance_to(alarm);
    return std::nullopt;
  }

  host_maker make_host_;
  event_queue events_;
  std::unique_ptr<host_model> host_;  // Null before the first epoch, and after a failure of its own.
  std::exception_ptr failure_;
  std::deque<simulated_backend> backends_;
  epoch_driver driver_;
  std::function<bool(const recording&)> prepare_ = [](const recording& /*script*/) { return true; };
  double began_ = 0;
  std::chrono::duration<double> dispatch_time_{0};
};

}  // namespace yoke::detail

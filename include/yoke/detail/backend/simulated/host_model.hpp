#pragma once

#include <yoke/detail/backend/simulated/devices.hpp>
#include <yoke/detail/backend/simulated/event_queue.hpp>
#include <yoke/detail/instruction/recording.hpp>
#include <yoke/detail/memory/command.hpp>

#include <deque>
#include <optional>
#include <utility>

namespace yoke::detail {

/// A command whose end the host has heard of.
struct simulated_completion {
  command* done = nullptr;
  double start = 0;  ///< The truth. `reported` is what the dispatcher is told.
  double end = 0;
  outcome reported;
};

/// What it costs a simulated host to hand commands to its devices, and to hear of their ends.
class host_model {
 public:
  host_model(const simulated_hardware& truth, event_queue& queue)
      : events(queue), devices(truth, queue, [this](simulated_operation& done) { ended(done); }) {}
  host_model(const host_model&) = delete;
  host_model& operator=(const host_model&) = delete;
  virtual ~host_model() = default;

  virtual void submit(command& next) = 0;

  /// The epoch's last command has been heard of. Advances the time until the caller of run() knows.
  virtual void return_to_caller() {}

  [[nodiscard]] virtual bool can_replay() const { return false; }
  /// Advances the time until the caller of run() knows that the window has ended.
  virtual void play(replay_window& /*window*/) {}

  /// Advances the time until the host hears of a command's end. Nothing when there is none by the deadline.
  std::optional<simulated_completion> next_completion(double deadline) {
    while (heard_.empty() && events.run_next(deadline)) {
    }
    if (heard_.empty()) return std::nullopt;
    simulated_completion first = std::move(heard_.front());
    heard_.pop_front();
    return first;
  }

 protected:
  void hear_of(const simulated_operation& done, double timer_start, double timer_end) {
    heard_.push_back({done.subject, done.start, done.end, {.start = timer_start, .end = timer_end}});
  }

  event_queue& events;
  simulated_devices devices;

 private:
  virtual void ended(simulated_operation& done) = 0;

  std::deque<simulated_completion> heard_;  // More than one only after a window.
};

}  // namespace yoke::detail

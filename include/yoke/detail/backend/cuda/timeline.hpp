#pragma once

#include <yoke/detail/backend/cuda/handles.hpp>
#include <yoke/detail/memory/command.hpp>

#include <algorithm>
#include <mutex>
#include <optional>
#include <utility>

namespace yoke::detail {

/// The events before and after a command's work. Only the end is ever waited for.
struct event_pair {
  unique_event start;
  unique_event end;

  void create_missing(gpu_health& health) {
    if (!start) start = make_event(health, cudaEventDefault);
    if (!end) end = make_event(health, cudaEventBlockingSync);
  }
};

/// One time base for all of a device's streams.
///
/// CUDA gives the time between two events as a float, whose steps are 0.25 ms after an hour. So times are measured from
/// a recent event, the anchor, whose own time is kept in a double.
class timeline {
 public:
  /// Sets the times in `result` from two completed events. It may keep `events.start`, and leave another or none.
  void measure(event_pair& events, outcome& result, gpu_health& health) {
    constexpr double anchor_seconds = 1;
    const double duration = seconds_between(events.start, events.end, health).value_or(0);
    const std::scoped_lock lock(mutex_);
    const double since_anchor =
        anchor_ ? seconds_between(anchor_, events.start, health).value_or(latest_ - anchor_time_) : 0;
    result.start = anchor_time_ + since_anchor;
    result.end = result.start + duration;
    latest_ = std::max(latest_, result.end);
    if (!anchor_ || since_anchor > anchor_seconds) {
      std::swap(anchor_, events.start);
      anchor_time_ = result.start;
    }
  }

  /// For a command that took no time on the GPU.
  void stamp(outcome& result) {
    const std::scoped_lock lock(mutex_);
    result.start = result.end = latest_;
  }

  /// Call it with the GPU current.
  void clear() { anchor_.reset(); }

 private:
  /// A timer that cannot be read is no reason to fail work that has succeeded.
  static std::optional<double> seconds_between(const unique_event& from, const unique_event& to, gpu_health& health) {
    float milliseconds = 0;
    if (!health.succeeded(cudaEventElapsedTime(&milliseconds, from.get(), to.get()))) return std::nullopt;
    return double{milliseconds} / 1000;
  }

  std::mutex mutex_;
  unique_event anchor_;
  double anchor_time_ = 0;
  double latest_ = 0;
};

}  // namespace yoke::detail

#pragma once

#include <yoke/detail/util/clock.hpp>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <ctime>
#include <thread>

#ifdef __linux__
#include <sys/prctl.h>
#include <sys/resource.h>
#endif

namespace yoke::detail {

/// What a thread has used so far.
struct thread_usage {
  double wall = 0;
  double cpu = 0;
  long sleeps = 0;
};

/// Time spent waiting for a core is not the work's own, but time that it chose to sleep is.
inline double seconds_needed(const thread_usage& start, const thread_usage& end) {
  return end.sleeps == start.sleeps ? end.cpu - start.cpu : end.wall - start.wall;
}

struct throttling {
  double seconds = 0;  ///< From the work's start until the device may go on.
  double made_up = 0;  ///< Of its lateness.
};

/// The work is to take `slowdown` times as long as it needed. If it began `late`, that comes off the sleep.
inline throttling plan_throttling(const thread_usage& start, const thread_usage& end, double slowdown, double late) {
  const double due = seconds_needed(start, end) * slowdown;
  const double made_up = std::max(std::min(late, start.wall + due - end.wall), 0.0);
  return {due - made_up, made_up};
}

/// Stretches a piece of work by sleeping after it.
class throttle {
 public:
  [[nodiscard]] double needed() const { return seconds_needed(start_, read()); }

  /// Returns how much of its lateness it made up. It ends early once `stop` is set.
  [[nodiscard]] double stretch(double slowdown, double late, const std::atomic<bool>* stop = nullptr) const {
    constexpr double look_again = 0.05;
    const throttling planned = plan_throttling(start_, read(), slowdown, late);
    while (stop != nullptr && elapsed() + look_again < planned.seconds) {
      if (*stop) return 0;
      hold_for(elapsed() + look_again);
    }
    hold_for(planned.seconds);
    return planned.made_up;
  }

  /// Until that long after the start.
  void hold_for(double seconds) const {
    const double left = seconds - elapsed();
    if (left <= 0) return;
#ifdef __linux__
    // By default a sleep may run 50 us over, which is longer than many items.
    [[maybe_unused]] static thread_local const int precise = prctl(PR_SET_TIMERSLACK, 1UL);
#endif
    std::this_thread::sleep_for(std::chrono::duration<double>(left));
  }

 private:
  [[nodiscard]] double elapsed() const { return clock_seconds() - start_.wall; }

  static thread_usage read() {
    const double wall = clock_seconds();
#ifdef __linux__
    rusage usage{};
    timespec cpu{};
    if (getrusage(RUSAGE_THREAD, &usage) == 0 && clock_gettime(CLOCK_THREAD_CPUTIME_ID, &cpu) == 0) {
      return {wall, static_cast<double>(cpu.tv_sec) + static_cast<double>(cpu.tv_nsec) * 1e-9, usage.ru_nvcsw};
    }
#endif
    return {wall, wall, 0};
  }

  thread_usage start_ = read();
};

}  // namespace yoke::detail

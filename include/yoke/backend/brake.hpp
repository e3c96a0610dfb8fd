#pragma once

#include <yoke/backend/worker.hpp>

#include <algorithm>
#include <chrono>
#include <ctime>
#include <thread>

#ifdef __linux__
#include <sys/prctl.h>
#include <sys/resource.h>
#endif

namespace yoke::detail {

/// Stretches a piece of work by sleeping after it.
class brake {
 public:
  /// Time spent waiting for a core is not the work's own, but time that it chose to sleep is.
  [[nodiscard]] double needed() const {
    const reading end = read();
    return end.sleeps == start_.sleeps ? end.cpu - start_.cpu : end.wall - start_.wall;
  }

  /// Until the work has taken `slowdown` times as long as it needed. If it began `late`, that comes off the sleep.
  /// Returns how much did.
  [[nodiscard]] double stretch(double slowdown, double late) const {
    const double due = needed() * slowdown;
    const double made_up = std::max(std::min(late, start_.wall + due - clock_seconds()), 0.0);
    hold_for(due - made_up);
    return made_up;
  }

  /// Until that long after the start.
  void hold_for(double seconds) const {
    const double left = start_.wall + seconds - clock_seconds();
    if (left <= 0) return;
#ifdef __linux__
    // By default a sleep may run 50 us over, which is longer than many items.
    [[maybe_unused]] static thread_local const int precise = prctl(PR_SET_TIMERSLACK, 1UL);
#endif
    std::this_thread::sleep_for(std::chrono::duration<double>(left));
  }

 private:
  struct reading {
    double wall = 0;
    double cpu = 0;
    long sleeps = 0;
  };

  static reading read() {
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

  reading start_ = read();
};

}  // namespace yoke::detail

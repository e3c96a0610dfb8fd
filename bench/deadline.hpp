#pragma once

#include <sys/prctl.h>

#include <cerrno>
#include <cmath>
#include <ctime>

namespace yoke::bench {

/// The end of a timed sleep. Set it first, so that what a body does before it sleeps falls inside the time.
class deadline {
 public:
  explicit deadline(double seconds_from_now) {
    constexpr long per_second = 1'000'000'000;
    clock_gettime(CLOCK_MONOTONIC, &at_);
    const long nanoseconds = at_.tv_nsec + std::lround(seconds_from_now * per_second);
    at_ = {.tv_sec = at_.tv_sec + nanoseconds / per_second, .tv_nsec = nanoseconds % per_second};
  }

  void sleep() const {
    // By default Linux may wake a thread 50 us late, which is as long as a short body.
    [[maybe_unused]] thread_local const int slack_set = prctl(PR_SET_TIMERSLACK, 1UL, 0UL, 0UL, 0UL);
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &at_, nullptr) == EINTR) {
    }
  }

 private:
  timespec at_{};
};

}  // namespace yoke::bench

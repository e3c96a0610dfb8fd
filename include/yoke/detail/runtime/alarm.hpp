#pragma once

#include <yoke/detail/util/clock.hpp>
#include <yoke/detail/util/finite.hpp>

#include <chrono>
#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <utility>

namespace yoke::detail {

/// Calls a function at a set time, under its owner's lock. Its thread starts when it is first set.
class alarm_clock {
 public:
  alarm_clock(std::mutex& owners, std::function<void()> ring) : mutex_(&owners), ring_(std::move(ring)) {}
  alarm_clock(const alarm_clock&) = delete;
  alarm_clock& operator=(const alarm_clock&) = delete;

  ~alarm_clock() {
    if (!thread_.joinable()) return;
    {
      const std::scoped_lock lock(*mutex_);
      closing_ = true;
    }
    changed_.notify_one();
    thread_.join();
  }

  /// Under the lock. A later time than the one set is ignored: ringing early is cheaper than waking the thread each
  /// time.
  void ring_by(double seconds) noexcept {
    if (seconds >= due_ || is_forever(seconds)) return;
    due_ = seconds;
    changed_.notify_one();
    try {
      if (!thread_.joinable()) thread_ = std::thread([this] { keep_time(); });
    } catch (const std::exception&) {
      due_ = forever;  // Without it the run is only slower.
    }
  }

 private:
  void keep_time() {
    std::unique_lock lock(*mutex_);
    while (!closing_) {
      if (const double left = due_ - clock_seconds(); left > 0) {
        is_forever(due_) ? changed_.wait(lock)
                         : static_cast<void>(changed_.wait_for(lock, std::chrono::duration<double>(left)));
      } else {
        due_ = forever;
        ring_();
      }
    }
  }

  std::mutex* mutex_;
  std::function<void()> ring_;
  std::condition_variable changed_;
  double due_ = forever;
  bool closing_ = false;
  std::thread thread_;
};

}  // namespace yoke::detail

#pragma once

#include <yoke/detail/tuning/replay.hpp>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <thread>

namespace yoke::detail {

/// A count that one thread raises and others wait for. They spin briefly, since a wake-up costs more than a short step,
/// and then sleep, so that an idle thread costs nothing.
class alignas(64) progress_counter {
 public:
  void advance_to(std::uint64_t value) noexcept {
    value_ = value;
    if (sleepers_ == 0) return;
    const std::scoped_lock lock(mutex_);
    raised_.notify_all();
  }

  /// `has_a_core`: its spinning keeps no thread that it waits for from running.
  template <class BeforeSleep = void (*)()>
  void await(std::uint64_t value, bool has_a_core, BeforeSleep before_sleep = [] {}) noexcept {
    if (value_.load(std::memory_order_acquire) >= value || spin_for(value, has_a_core)) return;
    before_sleep();
    std::unique_lock lock(mutex_);
    ++sleepers_;
    raised_.wait(lock, [&] { return value_ >= value; });
    --sleepers_;
  }

 private:
  using clock = std::chrono::steady_clock;

  /// Leaves the core to its other hardware thread.
  static void relax() {
#if defined(__x86_64__)
    asm volatile("pause");
#elif defined(__aarch64__)
    asm volatile("yield");
#endif
  }

  [[nodiscard]] bool spin_for(std::uint64_t value, bool has_a_core) const {
    constexpr auto longest =
        std::chrono::duration_cast<clock::duration>(std::chrono::duration<double>(tuning::replay::spin_seconds));
    constexpr int looks_for_each_reading = 8;
    for (const clock::time_point until = clock::now() + longest; clock::now() < until;) {
      if (!has_a_core) std::this_thread::yield();
      for (int look = 0; look < looks_for_each_reading; ++look) {
        if (value_.load(std::memory_order_acquire) >= value) return true;
        relax();
      }
    }
    return false;
  }

  std::atomic<std::uint64_t> value_ = 0;
  std::atomic<int> sleepers_ = 0;
  std::mutex mutex_;
  std::condition_variable raised_;
};

}  // namespace yoke::detail

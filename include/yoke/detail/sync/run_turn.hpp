#pragma once

#include <condition_variable>
#include <exception>
#include <mutex>
#include <stop_token>

namespace yoke::detail {

/// A run's place in a sequence that another thread keeps.
class run_turn {
 public:
  /// For the run, before it takes any lock. False when a stop came first. Throws what has failed ahead of it.
  [[nodiscard]] bool await(const std::stop_token& stop) {
    const std::stop_callback on_stop(stop, [this] {
      const std::scoped_lock lock(mutex_);
      changed_.notify_all();
    });
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this, &stop] { return is_given_ || stop.stop_requested(); });
    is_taken_ = is_given_;
    if (is_taken_ && failure_) std::rethrow_exception(failure_);
    return is_taken_;
  }

  /// The run has ended, or will never start.
  void end() noexcept {
    const std::scoped_lock lock(mutex_);
    has_ended_ = true;
    changed_.notify_all();
  }

  /// For the keeper. Returns whether the run took its turn, and so has heard of `failure`.
  [[nodiscard]] bool give_and_await_end(const std::exception_ptr& failure) {
    std::unique_lock lock(mutex_);
    failure_ = failure;
    is_given_ = true;
    changed_.notify_all();
    changed_.wait(lock, [this] { return has_ended_; });
    return is_taken_;
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::exception_ptr failure_;
  bool is_given_ = false;
  bool is_taken_ = false;
  bool has_ended_ = false;
};

}  // namespace yoke::detail

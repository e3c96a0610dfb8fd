#pragma once

#include <yoke/detail/sync/queued_run.hpp>

#include <condition_variable>
#include <exception>
#include <mutex>
#include <stop_token>
#include <utility>

namespace yoke::detail {

/// A run's place in a sequence that another thread keeps.
class run_turn {
 public:
  /// Wakes the run when its turn comes, unless it has called await() by then. False when the turn has come.
  [[nodiscard]] bool park(const queued_run& run) {
    const std::scoped_lock lock(mutex_);
    if (!is_given_) parked_ = &run;
    return !is_given_;
  }

  /// For the run, before it takes any lock. False when a stop came first. Throws what has failed ahead of it.
  [[nodiscard]] bool await(const std::stop_token& stop) {
    const std::stop_callback on_stop(stop, [this] {
      const std::scoped_lock lock(mutex_);
      changed_.notify_all();
    });
    std::unique_lock lock(mutex_);
    parked_ = nullptr;
    changed_.wait(lock, [this, &stop] { return is_given_ || stop.stop_requested(); });
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
    return is_given_;
  }

  /// The run has ended, or will never start.
  void end() noexcept {
    const std::scoped_lock lock(mutex_);
    has_ended_ = true;
    changed_.notify_all();
  }

  /// For the keeper. Returns `failure` if the run has ended without hearing of it.
  [[nodiscard]] std::exception_ptr give_and_await_end(std::exception_ptr failure) {
    std::unique_lock lock(mutex_);
    failure_ = std::move(failure);
    is_given_ = true;
    if (parked_ != nullptr) parked_->wake();
    changed_.notify_all();
    changed_.wait(lock, [this] { return has_ended_; });
    return std::exchange(failure_, nullptr);
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::exception_ptr failure_;
  const queued_run* parked_ = nullptr;
  bool is_given_ = false;
  bool has_ended_ = false;
};

}  // namespace yoke::detail

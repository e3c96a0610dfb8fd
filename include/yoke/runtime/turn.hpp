#pragma once

#include <condition_variable>
#include <cstddef>
#include <mutex>
#include <thread>

namespace yoke::detail {

/// The right to use a buffer, a graph or an executor. The holder's thread may take it again, as a run's predicate does.
/// Not a recursive_mutex, because a run holds one for each of its buffers and ThreadSanitizer allows only 64.
class turn {
 public:
  void lock() {
    std::unique_lock lock(mutex_);
    released_.wait(lock, [&] { return open_to_caller(); });
    enter();
  }

  [[nodiscard]] bool try_lock() {
    const std::scoped_lock lock(mutex_);
    if (!open_to_caller()) return false;
    enter();
    return true;
  }

  void unlock() {
    const std::scoped_lock lock(mutex_);
    if (--depth_ == 0) released_.notify_one();
  }

 private:
  [[nodiscard]] bool open_to_caller() const { return depth_ == 0 || holder_ == std::this_thread::get_id(); }

  void enter() {
    holder_ = std::this_thread::get_id();
    ++depth_;
  }

  std::mutex mutex_;
  std::condition_variable released_;
  std::thread::id holder_;
  std::size_t depth_ = 0;
};

}  // namespace yoke::detail

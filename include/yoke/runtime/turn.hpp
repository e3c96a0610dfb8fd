#pragma once

#include <yoke/backend/body_scope.hpp>

#include <condition_variable>
#include <cstddef>
#include <mutex>
#include <thread>
#include <utility>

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
    if (--depth_ == 0) released_.notify_all();
  }

  /// Whether its holder is waiting for `run`, and so will neither use it nor let go until that has ended.
  [[nodiscard]] bool held_above(const run_origin* run) {
    if (run == nullptr) return false;
    const std::scoped_lock lock(mutex_);
    return depth_ > 0 && run_origin::any(run, [&](const run_origin& each) {
             return each.caller == holder_.first && each.outer == holder_.second;
           });
  }

 private:
  // A body that runs on the thread of run()'s caller is not that caller, or its rights would depend on where it ran.
  using identity = std::pair<std::thread::id, const run_origin*>;

  static identity caller() { return {std::this_thread::get_id(), body_owner}; }

  [[nodiscard]] bool open_to_caller() const { return depth_ == 0 || holder_ == caller(); }

  void enter() {
    holder_ = caller();
    ++depth_;
  }

  std::mutex mutex_;
  std::condition_variable released_;
  identity holder_;
  std::size_t depth_ = 0;
};

}  // namespace yoke::detail

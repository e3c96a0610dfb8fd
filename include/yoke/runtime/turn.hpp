#pragma once

#include <yoke/backend/body_scope.hpp>
#include <yoke/config.hpp>

#include <algorithm>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <stop_token>
#include <thread>
#include <utility>
#include <vector>

namespace yoke::detail {

/// A place in the order in which one thread asks for things. Its runs in the background keep theirs.
struct program_position {
  std::thread::id thread;
  std::uint64_t step = UINT64_MAX;

  friend bool operator==(const program_position&, const program_position&) = default;
};

/// Set on the thread of a run in the background.
YOKE_DETAIL_SHARED inline thread_local const program_position* launched_at = nullptr;

/// The runs that this thread has started and that have not returned.
YOKE_DETAIL_SHARED inline thread_local std::size_t runs_on_this_thread = 0;

/// In a body or a predicate.
inline bool is_inside_a_run() { return runs_on_this_thread > 0 || body_owner != nullptr; }

/// The right to use a buffer or a graph. The holder's thread may take it again, as a run's predicate does.
/// Not a recursive_mutex, because a run holds one for each of its buffers and ThreadSanitizer allows only 64.
class turn {
 public:
  void lock() { static_cast<void>(lock_unless(std::stop_token())); }

  /// False when a stop was asked for first.
  [[nodiscard]] bool lock_unless(const std::stop_token& stop) {
    if (try_lock()) return true;
    const blocked_scope while_waiting;
    const std::stop_callback wake(stop, [&] {
      const std::scoped_lock lock(mutex_);
      released_.notify_all();
    });
    std::unique_lock lock(mutex_);
    released_.wait(lock, [&] { return open_to_caller() || stop.stop_requested(); });
    if (!open_to_caller()) return false;
    enter();
    return true;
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

  /// Whatever that thread asks for later must wait until this is withdrawn. Other threads are not held up.
  void reserve(const program_position& by) {
    const std::scoped_lock lock(mutex_);
    if (reserved_.empty() || reserved_.back() != by) reserved_.push_back(by);
  }

  void withdraw(const program_position& by) {
    const std::scoped_lock lock(mutex_);
    if (std::erase(reserved_, by) > 0) released_.notify_all();
  }

  /// Whether its holder is waiting for `run`, and so will neither use it nor let go until that has ended.
  [[nodiscard]] bool held_above(const run_origin* run) {
    if (run == nullptr) return false;
    const std::scoped_lock lock(mutex_);
    return depth_ > 0 && run_origin::any(run, [&](const run_origin& each) {
             return each.caller == holder_.first && each.outer == holder_.second;
           });
  }

  [[nodiscard]] bool held_by_caller() {
    const std::scoped_lock lock(mutex_);
    return depth_ > 0 && holder_ == caller();
  }

 private:
  // A body that runs on the thread of run()'s caller is not that caller, or its rights would depend on where it ran.
  using identity = std::pair<std::thread::id, const run_origin*>;

  static identity caller() { return {std::this_thread::get_id(), body_owner}; }

  [[nodiscard]] bool open_to_caller() const {
    if (depth_ > 0) return holder_ == caller();
    const program_position own = launched_at != nullptr ? *launched_at : program_position{std::this_thread::get_id()};
    return std::ranges::none_of(
        reserved_, [&](const program_position& each) { return each.thread == own.thread && each.step < own.step; });
  }

  void enter() {
    holder_ = caller();
    ++depth_;
  }

  std::mutex mutex_;
  std::condition_variable released_;
  identity holder_;
  std::size_t depth_ = 0;
  std::vector<program_position> reserved_;
};

}  // namespace yoke::detail

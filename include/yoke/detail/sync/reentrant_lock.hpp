#pragma once

#include <yoke/detail/process/fork.hpp>
#include <yoke/detail/sync/body_scope.hpp>
#include <yoke/detail/sync/deadlock_detector.hpp>
#include <yoke/detail/sync/queued_run.hpp>
#include <yoke/detail/sync/waiter_id.hpp>
#include <yoke/error.hpp>

#include <unistd.h>

#include <algorithm>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <stop_token>
#include <thread>
#include <utility>

namespace yoke::detail {

/// The right to use a buffer or a graph. The holder's thread may take it again, as a run's predicate does.
/// Not a recursive_mutex, because a run holds one for each of its buffers and ThreadSanitizer allows only 64.
class reentrant_lock {
 public:
  void lock() { static_cast<void>(lock_unless(std::stop_token())); }

  /// False when a stop was asked for first. Throws when it would never be free.
  [[nodiscard]] bool lock_unless(const std::stop_token& stop) {
    if (try_lock()) return true;
    refuse_if_left_behind();
    const blocked_scope while_waiting;
    const auto wake = [this] {
      const std::scoped_lock lock(mutex_);
      released_.notify_all();
    };
    const waiter_id own{};
    const auto awaits = [this, &stop, &own](const waiter_id& other) {
      return !stop.stop_requested() && is_kept_by(other, own);
    };
    const deadlock_detector listed({awaits, wake});
    const std::stop_callback on_stop(stop, wake);
    std::unique_lock lock(mutex_);
    const bool is_part_of_a_run = is_inside_a_run() || own.launch.step != 0;
    while (!open_to_caller() && !stop.stop_requested() && !listed.is_called_off()) {
      if (const reservation* ahead = is_part_of_a_run ? ahead_of(own) : nullptr) ahead->run->insist();
      released_.wait(lock);
    }
    listed.throw_if_called_off();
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
    if (--depth_ == 0) announce();
  }

  /// Whatever that thread asks for later must wait until this is withdrawn. Other threads are not held up.
  void reserve(const program_position& by, const queued_run& run) {
    const std::scoped_lock lock(mutex_);
    reserved_.try_emplace(by, reservation{&run});
  }

  void withdraw(const program_position& by) {
    const std::scoped_lock lock(mutex_);
    if (reserved_.erase(by) > 0) announce();
  }

  /// Wakes the caller's run once it could have the lock, which may be now. False when that run has not reserved it.
  [[nodiscard]] bool park() {
    refuse_if_left_behind();
    const std::scoped_lock lock(mutex_);
    const auto own = reserved_.find(launched_at);
    if (own == reserved_.end()) return false;
    own->second.parked.emplace();
    wake_if_due(own->second);
    return true;
  }

  /// Whether its holder is waiting for `run`, and so will neither use it nor let go until that has ended.
  [[nodiscard]] bool held_above(const run_origin* run) {
    if (run == nullptr) return false;
    const std::scoped_lock lock(mutex_);
    return depth_ > 0 && holder_awaits(run);
  }

  [[nodiscard]] bool held_by_caller() {
    const std::scoped_lock lock(mutex_);
    return depth_ > 0 && holder_ == caller();
  }

 private:
  // A body that runs on the thread of run()'s caller is not that caller, or its rights would depend on where it ran.
  using identity = std::pair<std::thread::id, const run_origin*>;

  struct reservation {
    const queued_run* run = nullptr;
    std::optional<waiter_id> parked = std::nullopt;
  };

  static identity caller() { return {std::this_thread::get_id(), body_owner}; }

  [[nodiscard]] bool holder_awaits(const run_origin* run) const {
    return run_origin::any(
        run, [&](const run_origin& each) { return each.caller == holder_.first && each.outer == holder_.second; });
  }

  [[nodiscard]] bool open_to_caller() const {
    // Only the main thread of a fork's child is from the parent. A later one may have got the id of the holder.
    if (depth_ > 0) return holder_ == caller() && (!held_in_.is_inherited() || ::gettid() == ::getpid());
    return reserved_.empty() || ahead_of(waiter_id()) == nullptr;
  }

  /// The earliest in a line of reservations that the waiter comes after, or null.
  [[nodiscard]] const reservation* ahead_of(const waiter_id& waiter) const {
    for (const program_position& asker : {waiter.launch, waiter.here}) {
      for (const std::uint64_t body : {std::uint64_t{0}, asker.body}) {
        const auto first = reserved_.lower_bound({asker.thread, body, 0, asker.within});
        if (first != reserved_.end() && waiter.comes_after(first->first)) return &first->second;
      }
    }
    return nullptr;
  }

  void wake_if_due(reservation& which) {
    if (depth_ > 0 || !which.parked || ahead_of(*which.parked) != nullptr) return;
    which.parked.reset();
    which.run->wake();
  }

  /// Only the first in each thread's line can be due. The oldest gets a head start, so that the lines take turns.
  void announce() {
    released_.notify_all();
    if (depth_ > 0 || reserved_.empty()) return;
    const auto next_line = [this](auto first) {
      return reserved_.upper_bound({first->first.thread, first->first.body, UINT64_MAX, first->first.within});
    };
    auto oldest = reserved_.begin();
    for (auto each = oldest; each != reserved_.end(); each = next_line(each)) {
      if (each->first.step < oldest->first.step) oldest = each;
    }
    wake_if_due(oldest->second);
    for (auto each = reserved_.begin(); each != reserved_.end(); each = next_line(each)) wake_if_due(each->second);
  }

  [[nodiscard]] bool is_kept_by(const waiter_id& keeper, const waiter_id& from) {
    const std::scoped_lock lock(mutex_);
    if (depth_ > 0 && holder_ == identity(from.thread, from.body_of)) return false;  // It has just got the lock.
    if (depth_ > 0 && (keeper.thread == holder_.first || holder_awaits(keeper.body_of))) return true;
    return std::ranges::any_of(reserved_, [&from, &keeper](const auto& each) {
      return from.comes_after(each.first) && keeper.works_for(each.first);
    });
  }

  void refuse_if_left_behind() {
    const std::scoped_lock lock(mutex_);
    if (depth_ > 0 && held_in_.is_inherited())
      throw error("a buffer, scalar or graph was in use by another thread at the fork that made this process");
  }

  void enter() {
    holder_ = caller();
    held_in_ = {};
    ++depth_;
  }

  std::mutex mutex_;
  std::condition_variable released_;
  identity holder_;
  process_stamp held_in_;
  std::size_t depth_ = 0;
  std::map<program_position, reservation> reserved_;
};

}  // namespace yoke::detail

#pragma once

#include <yoke/config.hpp>
#include <yoke/detail/sync/waiter_id.hpp>
#include <yoke/error.hpp>

#include <pthread.h>

#include <atomic>
#include <functional>
#include <mutex>
#include <utility>

namespace yoke::detail {

/// Goes around every wait for another run that has no time limit. When waits form a cycle, one of them is called off.
/// A listed thread cannot let go of anything while the list is locked, so a cycle that is found is real.
class YOKE_DETAIL_SHARED deadlock_detector {
 public:
  /// Any thread may call the two functions.
  struct terms {
    std::function<bool(const waiter_id&)> awaits;  ///< Whether this wait lasts for as long as that waiter's.
    std::function<void()> wake = nullptr;  ///< Makes it look at is_called_off(). Without it, it looks only at first.
    bool drops_errors = false;             ///< It cannot throw, and ignores the failure of what it waits for.
  };

  explicit deadlock_detector(terms own) : terms_(std::move(own)) {
    [[maybe_unused]] static const int registered =
        ::pthread_atfork([] { mutex.lock(); }, [] { mutex.unlock(); }, forget_other_threads);
    const std::scoped_lock lock(mutex);
    next_ = std::exchange(first, this);
    while (!called_off_ && find_cycle()) {
      deadlock_detector& chosen = best_to_call_off();
      chosen.called_off_ = true;
      if (&chosen != this) chosen.terms_.wake();
    }
  }
  deadlock_detector(const deadlock_detector&) = delete;
  deadlock_detector& operator=(const deadlock_detector&) = delete;

  ~deadlock_detector() {
    const std::scoped_lock lock(mutex);
    deadlock_detector** link = &first;
    while (*link != this) link = &(*link)->next_;
    *link = next_;
  }

  [[nodiscard]] bool is_called_off() const { return called_off_; }

  void throw_if_called_off() const {
    if (!called_off_) return;
    throw error(
        "runs that overlap would wait for each other for ever: a predicate, observer or body of each needs a buffer, "
        "scalar or graph that the next is using");
  }

 private:
  /// In the child of a fork, which has none of the threads that were waiting.
  static void forget_other_threads() {
    first = nullptr;
    mutex.unlock();
  }

  /// Leaves it in `awaited_by_`.
  bool find_cycle() {
    for (deadlock_detector* each = first; each != nullptr; each = each->next_) each->awaited_by_ = nullptr;
    return leads_to(*this);
  }

  bool leads_to(const deadlock_detector& goal) {
    for (deadlock_detector* each = first; each != nullptr; each = each->next_) {
      if (each->called_off_ || each->awaited_by_ != nullptr || !terms_.awaits(each->waiter_)) continue;
      each->awaited_by_ = this;
      if (each == &goal || each->leads_to(goal)) return true;
    }
    return false;
  }

  /// This one, unless its error would be lost and another's would not.
  deadlock_detector& best_to_call_off() {
    deadlock_detector* able = nullptr;
    deadlock_detector* each = this;
    do {
      if (!each->terms_.drops_errors && (each == this || each->terms_.wake)) {
        if (!each->awaited_by_->terms_.drops_errors) return *each;
        able = each;
      }
      each = each->awaited_by_;
    } while (each != this);
    return able != nullptr ? *able : *this;
  }

  static inline std::mutex mutex;
  static inline deadlock_detector* first = nullptr;

  waiter_id waiter_;
  terms terms_;
  deadlock_detector* next_ = nullptr;
  deadlock_detector* awaited_by_ = nullptr;
  std::atomic<bool> called_off_ = false;
};

}  // namespace yoke::detail

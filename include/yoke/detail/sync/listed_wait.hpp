#pragma once

#include <yoke/config.hpp>
#include <yoke/detail/sync/party.hpp>
#include <yoke/error.hpp>

#include <pthread.h>

#include <atomic>
#include <functional>
#include <mutex>
#include <utility>

namespace yoke::detail {

/// Goes around every wait for another run that has no time limit. When waits form a circle, one of them is called off.
/// A listed thread cannot let go of anything while the list is locked, so a circle that is found is real.
class YOKE_DETAIL_SHARED listed_wait {
 public:
  /// Any thread may call the two functions.
  struct terms {
    std::function<bool(const party&)> awaits;  ///< Whether this wait lasts for as long as that party's.
    std::function<void()> wake = nullptr;  ///< Makes it look at is_called_off(). Without it, it looks only at first.
    bool drops_errors = false;             ///< It cannot throw, and ignores the failure of what it waits for.
  };

  explicit listed_wait(terms own) : terms_(std::move(own)) {
    [[maybe_unused]] static const int registered =
        ::pthread_atfork([] { mutex.lock(); }, [] { mutex.unlock(); }, forget_other_threads);
    const std::scoped_lock lock(mutex);
    next_ = std::exchange(first, this);
    while (!called_off_ && find_circle()) {
      listed_wait& chosen = best_to_call_off();
      chosen.called_off_ = true;
      if (&chosen != this) chosen.terms_.wake();
    }
  }
  listed_wait(const listed_wait&) = delete;
  listed_wait& operator=(const listed_wait&) = delete;

  ~listed_wait() {
    const std::scoped_lock lock(mutex);
    listed_wait** link = &first;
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
  bool find_circle() {
    for (listed_wait* each = first; each != nullptr; each = each->next_) each->awaited_by_ = nullptr;
    return leads_to(*this);
  }

  bool leads_to(const listed_wait& goal) {
    for (listed_wait* each = first; each != nullptr; each = each->next_) {
      if (each->called_off_ || each->awaited_by_ != nullptr || !terms_.awaits(each->waiter_)) continue;
      each->awaited_by_ = this;
      if (each == &goal || each->leads_to(goal)) return true;
    }
    return false;
  }

  /// This one, unless its error would be lost and another's would not.
  listed_wait& best_to_call_off() {
    listed_wait* able = nullptr;
    listed_wait* each = this;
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
  static inline listed_wait* first = nullptr;

  party waiter_;
  terms terms_;
  listed_wait* next_ = nullptr;
  listed_wait* awaited_by_ = nullptr;
  std::atomic<bool> called_off_ = false;
};

}  // namespace yoke::detail

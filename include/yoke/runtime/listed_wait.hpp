#pragma once

#include <yoke/config.hpp>
#include <yoke/error.hpp>
#include <yoke/runtime/party.hpp>

#include <functional>
#include <mutex>
#include <utility>

namespace yoke::detail {

/// Goes around every wait for another run that has no time limit, and finds the one that would close a circle of them.
/// A listed thread cannot let go of anything while the list is locked, so a circle that is found is real.
class YOKE_DETAIL_SHARED listed_wait {
 public:
  /// `awaits(other)` says whether this wait lasts for as long as another party's. Any thread may call it.
  explicit listed_wait(std::function<bool(const party&)> awaits) : awaits_(std::move(awaits)) {
    const std::scoped_lock lock(mutex);
    next_ = std::exchange(first, this);
    for (listed_wait* each = first; each != nullptr; each = each->next_) each->visited_ = false;
    endless_ = leads_to(*this);
    if (endless_) first = next_;
  }
  listed_wait(const listed_wait&) = delete;
  listed_wait& operator=(const listed_wait&) = delete;

  ~listed_wait() {
    if (endless_) return;
    const std::scoped_lock lock(mutex);
    listed_wait** link = &first;
    while (*link != this) link = &(*link)->next_;
    *link = next_;
  }

  [[nodiscard]] bool is_endless() const { return endless_; }

  void throw_if_endless() const {
    if (!endless_) return;
    throw error(
        "runs that overlap would wait for each other for ever: a predicate, observer or body of each needs a buffer, "
        "scalar or graph that the next is using");
  }

 private:
  bool leads_to(const listed_wait& goal) {
    visited_ = true;
    for (listed_wait* each = first; each != nullptr; each = each->next_) {
      if (awaits_(each->waiter_) && (each == &goal || (!each->visited_ && each->leads_to(goal)))) return true;
    }
    return false;
  }

  static inline std::mutex mutex;
  static inline listed_wait* first = nullptr;

  party waiter_;
  std::function<bool(const party&)> awaits_;
  listed_wait* next_ = nullptr;
  bool visited_ = false;
  bool endless_ = false;
};

}  // namespace yoke::detail

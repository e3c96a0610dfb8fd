#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <tuple>
#include <utility>
#include <vector>

namespace yoke::detail {

/// Virtual time, in seconds. Events at the same time happen in the order that they were scheduled.
class event_queue {
 public:
  [[nodiscard]] double now() const { return now_; }
  void advance_to(double time) { now_ = std::max(now_, time); }

  void at(double time, std::function<void()> happens) {
    events_.push_back({time, events_made_++, std::move(happens)});
    std::ranges::push_heap(events_, is_later);
  }

  void after(double seconds, std::function<void()> happens) { at(now_ + seconds, std::move(happens)); }

  /// False when there is none by the deadline.
  bool run_next(double deadline) {
    if (events_.empty() || events_.front().time > deadline) return false;
    std::ranges::pop_heap(events_, is_later);
    const event next = std::move(events_.back());
    events_.pop_back();
    advance_to(next.time);
    next.happens();
    return true;
  }

  void clear() { events_.clear(); }

 private:
  struct event {
    double time = 0;
    std::uint64_t number = 0;
    std::function<void()> happens;
  };

  static bool is_later(const event& a, const event& b) {
    return std::tie(a.time, a.number) > std::tie(b.time, b.number);
  }

  std::vector<event> events_;
  std::uint64_t events_made_ = 0;
  double now_ = 0;
};

}  // namespace yoke::detail

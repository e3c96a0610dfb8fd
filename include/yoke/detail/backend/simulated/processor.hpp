#pragma once

#include <yoke/detail/backend/simulated/scenario.hpp>
#include <yoke/detail/util/finite.hpp>

#include <algorithm>
#include <vector>

namespace yoke::detail {

/// The part of a simulated device that runs items. When they overfill it, all of them slow down alike.
template <class Handle>
class simulated_processor {
 public:
  explicit simulated_processor(const speed_curve& speed) : speed_(&speed) {}

  [[nodiscard]] bool has_room_for(double occupancy) const { return load() + occupancy <= 1 + 1e-9; }

  /// `work` is the item's time at speed 1 when it has its whole `occupancy`.
  void start(Handle handle, double now, double fixed, double work, double occupancy) {
    advance(now);
    running_.push_back({handle, fixed, work, occupancy});
  }

  /// When the next item will end, if no other starts.
  [[nodiscard]] double next_end() const {
    double soonest = forever;
    for (const item& each : running_) soonest = std::min(soonest, end_of(each));
    return soonest;
  }

  /// Removes the item that ends at next_end().
  Handle finish_next() {
    const auto first = std::ranges::min_element(running_, {}, [&](const item& each) { return end_of(each); });
    const Handle handle = first->handle;
    advance(end_of(*first));
    running_.erase(first);
    return handle;
  }

 private:
  struct item {
    Handle handle;
    double fixed = 0;  // What is left of it, and of the work.
    double work = 0;
    double occupancy = 0;
  };

  [[nodiscard]] double load() const {
    double total = 0;
    for (const item& each : running_) total += each.occupancy;
    return total;
  }

  [[nodiscard]] double stretch() const { return load() > 1 + 1e-9 ? load() : 1; }

  [[nodiscard]] double end_of(const item& each) const {
    const double work_from = now_ + each.fixed * stretch();
    return each.work > 0 ? std::max(work_from, speed_->time_for(speed_->work_until(work_from) + each.work * stretch()))
                         : work_from;
  }

  void advance(double to) {
    const double factor = stretch();
    for (item& each : running_) {
      const double work_from = now_ + each.fixed * factor;
      each.fixed = std::max(0.0, each.fixed - (to - now_) / factor);
      if (to > work_from) each.work -= (speed_->work_until(to) - speed_->work_until(work_from)) / factor;
    }
    now_ = to;
  }

  const speed_curve* speed_;
  std::vector<item> running_;
  double now_ = 0;
};

}  // namespace yoke::detail

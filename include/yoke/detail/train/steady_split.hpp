#pragma once

#include <yoke/detail/train/local_batches.hpp>
#include <yoke/detail/tuning/training.hpp>

#include <algorithm>
#include <cstddef>
#include <deque>
#include <utility>

namespace yoke::detail {

/// Local batches that change only when that pays. A new split waits until keeping the old has lost as much as the
/// change costs, which is the break-even rule for ski rental. Going back to an earlier split is free.
class steady_split {
 public:
  explicit steady_split(double change_seconds) : change_seconds_(change_seconds) {}

  [[nodiscard]] const local_batches& parts() const { return parts_; }

  /// For when the earlier splits no longer serve.
  void restart(local_batches parts) {
    parts_ = std::move(parts);
    earlier_.clear();
    lost_seconds_ = 0;
  }

  template <class Allowed>
  void forget_unless(Allowed allowed) {
    std::erase_if(earlier_, [&](const local_batches& parts) { return !allowed(parts); });
  }

  /// Once in each step. `seconds(parts)` predicts a step's time.
  template <class Seconds>
  void consider(local_batches best, Seconds seconds) {
    const auto gains = [&](const local_batches& other) {
      return seconds(other) < tuning::training::worthwhile_split * seconds(parts_);
    };
    if (const auto known = std::ranges::min_element(earlier_, {}, seconds); known != earlier_.end() && gains(*known))
      std::swap(parts_, *known);
    if (!gains(best)) {
      lost_seconds_ = 0;
      return;
    }
    lost_seconds_ += seconds(parts_) - seconds(best);
    if (lost_seconds_ < change_seconds_) return;
    lost_seconds_ = 0;
    if (change_seconds_ > 0) earlier_.push_back(parts_);
    if (earlier_.size() > tuning::training::remembered_splits) earlier_.pop_front();
    parts_ = std::move(best);
  }

 private:
  double change_seconds_;
  double lost_seconds_ = 0;
  local_batches parts_;
  std::deque<local_batches> earlier_;
};

}  // namespace yoke::detail

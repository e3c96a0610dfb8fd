#pragma once

#include <yoke/range.hpp>

#include <algorithm>
#include <atomic>
#include <cstddef>

namespace yoke::detail {

/// Hands out a range to several threads, in parts that shrink towards its end so that they all finish together.
/// Cheaper than a partitioner, whose every part is a task.
class guided_cursor {
 public:
  /// Parts start on multiples of `grain`. The last grain may be partial, and then joins the one before it.
  guided_cursor(range all, std::size_t grain, std::size_t threads)
      : all_(all), grain_(grain), grains_(all.size() / grain), threads_(threads) {}

  [[nodiscard]] bool exhausted() const { return next_.load(std::memory_order_relaxed) >= grains_; }
  void abandon() { next_.store(grains_, std::memory_order_relaxed); }

  /// Empty when nothing is left.
  [[nodiscard]] range take() {
    constexpr std::size_t fewest_parts_each = 32;  // In case the first indices are the costly ones.
    std::size_t first = next_.load(std::memory_order_relaxed);
    std::size_t last = 0;
    do {
      if (first >= grains_) return {};
      last = first + std::max<std::size_t>(std::min((grains_ - first) / 2, grains_ / fewest_parts_each) / threads_, 1);
    } while (!next_.compare_exchange_weak(first, last, std::memory_order_relaxed));
    return {all_.begin + first * grain_, last == grains_ ? all_.end : all_.begin + last * grain_};
  }

 private:
  range all_;
  std::size_t grain_;
  std::size_t grains_;
  std::size_t threads_;
  std::atomic<std::size_t> next_ = 0;
};

}  // namespace yoke::detail

#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

namespace yoke::detail {

/// The positions of the tasks that wait for one processor. Its owner takes the first, and a thief either end.
class ready_set {
 public:
  [[nodiscard]] bool empty() const { return count_ == 0; }
  /// The sum of their durations.
  [[nodiscard]] double seconds() const { return seconds_; }
  /// Of a set that is not empty.
  [[nodiscard]] std::uint32_t first() const { return lowest_.front(); }
  [[nodiscard]] std::uint32_t last() const { return highest_.front(); }

  void clear() {
    lowest_.clear();
    highest_.clear();
    count_ = 0;
    seconds_ = 0;
  }

  void insert(std::uint32_t position, double seconds) {
    lowest_.push_back(position);
    std::ranges::push_heap(lowest_, std::greater{});
    highest_.push_back(position);
    std::ranges::push_heap(highest_);
    ++count_;
    seconds_ += seconds;
  }

  /// One has been taken, and `waits(position)` is now false for it. It leaves a heap when it comes to the top.
  template <class Waits>
  void count_taken(double seconds, Waits waits) {
    seconds_ -= seconds;
    if (--count_ == 0) {
      clear();
      return;
    }
    drop_taken(lowest_, std::greater{}, waits);
    drop_taken(highest_, std::less{}, waits);
  }

 private:
  template <class Order, class Waits>
  static void drop_taken(std::vector<std::uint32_t>& heap, Order order, Waits waits) {
    while (!waits(heap.front())) {
      std::ranges::pop_heap(heap, order);
      heap.pop_back();
    }
  }

  std::vector<std::uint32_t> lowest_;
  std::vector<std::uint32_t> highest_;
  std::size_t count_ = 0;
  double seconds_ = 0;
};

}  // namespace yoke::detail

#pragma once

#include <yoke/detail/util/intrusive_queue.hpp>

#include <condition_variable>
#include <mutex>

namespace yoke::detail {

/// A queue whose one reader sleeps while it is empty. It does not own its items.
template <class Item>
class blocking_queue {
 public:
  void post(Item& item) noexcept {
    {
      const std::scoped_lock lock(mutex_);
      items_.push_back(item);
    }
    changed_.notify_one();
  }

  void close() {
    const std::scoped_lock lock(mutex_);
    closed_ = true;
    changed_.notify_one();
  }

  /// Null once the queue is closed and every item has been taken.
  Item* take() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return closed_ || !items_.empty(); });
    return items_.pop_front();
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  intrusive_queue<Item> items_;
  bool closed_ = false;
};

}  // namespace yoke::detail

#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>
#include <utility>

namespace yoke::detail {

/// A queue whose one reader sleeps while it is empty.
template <class Letter>
class mailbox {
 public:
  void post(Letter letter) {
    {
      const std::scoped_lock lock(mutex_);
      letters_.push_back(std::move(letter));
    }
    changed_.notify_one();
  }

  void close() {
    const std::scoped_lock lock(mutex_);
    closed_ = true;
    changed_.notify_one();
  }

  /// Empty once the mailbox is closed and every letter has been taken.
  std::optional<Letter> take() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return closed_ || !letters_.empty(); });
    if (letters_.empty()) return std::nullopt;
    std::optional<Letter> first(std::move(letters_.front()));
    letters_.pop_front();
    return first;
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Letter> letters_;
  bool closed_ = false;
};

}  // namespace yoke::detail

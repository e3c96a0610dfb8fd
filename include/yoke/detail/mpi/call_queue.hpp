#pragma once

#include <yoke/error.hpp>

#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <set>
#include <thread>

namespace yoke::detail {

/// Serves an executor's calls in the order in which the program made them, even those that run in the background.
/// Threads that raced for a lock could pair one rank's call with another's next.
class call_queue {
 public:
  /// A place in the queue, which is given up when it has been served or is destroyed.
  class ticket {
   public:
    explicit ticket(call_queue& queue) : queue_(&queue) {
      const std::scoped_lock lock(queue.mutex_);
      if (queue.server_ == std::this_thread::get_id()) return;  // A predicate's call is part of its run.
      number_ = ++queue.issued_;
      queue.waiting_.insert(number_);
    }
    ticket(const ticket&) = delete;
    ticket& operator=(const ticket&) = delete;
    ~ticket() { leave(); }

    template <class Work>
    auto serve(Work work) {
      const std::unique_ptr<ticket, void (*)(ticket*)> leaving(this, [](ticket* own) { own->leave(); });
      wait();
      return work();
    }

   private:
    void wait() {
      std::unique_lock lock(queue_->mutex_);
      if (number_ == 0 && queue_->server_ != std::this_thread::get_id())
        throw error("a predicate or an observer cannot start a background run on an MPI executor");
      if (number_ == 0) return;
      queue_->moved_.wait(lock, [&] { return *queue_->waiting_.begin() == number_; });
      queue_->server_ = std::this_thread::get_id();
    }

    void leave() {
      const std::scoped_lock lock(queue_->mutex_);
      if (!queue_->waiting_.contains(number_)) return;
      if (*queue_->waiting_.begin() == number_) queue_->server_ = {};
      queue_->waiting_.erase(number_);
      queue_->moved_.notify_all();
    }

    call_queue* queue_;
    std::uint64_t number_ = 0;
  };

 private:
  std::mutex mutex_;
  std::condition_variable moved_;
  std::set<std::uint64_t> waiting_;
  std::uint64_t issued_ = 0;
  std::thread::id server_;
};

}  // namespace yoke::detail

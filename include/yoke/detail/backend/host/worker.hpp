#pragma once

#include <yoke/detail/backend/backend.hpp>
#include <yoke/detail/process/body_thread.hpp>
#include <yoke/detail/process/thread_cache.hpp>
#include <yoke/detail/util/clock.hpp>
#include <yoke/detail/util/intrusive_queue.hpp>
#include <yoke/error.hpp>

#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <system_error>
#include <utility>

namespace yoke::detail {

/// Carries out commands one at a time, in order, and reports them: on a thread of its own, on one that it
/// borrows while it has commands, or on a guest's.
class worker {
 public:
  worker(completion_sink& sink, std::function<void(const instruction&, outcome&)> execute)
      : sink_(&sink), execute_(std::move(execute)) {}
  worker(const worker&) = delete;
  worker& operator=(const worker&) = delete;

  ~worker() {
    dismiss();
    thread_.join();
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return !has_borrowed_; });
  }

  void start_thread() {
    lender_ = sink_->shared_threads();
    if (lender_ == nullptr) thread_ = body_thread([this] { serve(); });
  }

  /// Throws when it has to borrow a thread, and none can be started.
  void push(command& next) {
    const std::scoped_lock lock(mutex_);
    if (lender_ != nullptr && !has_borrowed_) borrow_thread();
    if (std::exchange(asleep_, false)) called_at_ = clock_seconds();
    queue_.push_back(next);
    changed_.notify_one();
  }

  /// Makes serve() return once the queue is empty.
  void dismiss() {
    const std::scoped_lock lock(mutex_);
    dismissed_ = true;
    changed_.notify_one();
  }

  /// For `execute`: when the thread was called, if this command has woken it.
  [[nodiscard]] std::optional<double> woken_at() const { return woken_at_; }

  /// Works on the calling thread until dismissed.
  void serve() {
    while (command* next = take()) sink_->complete(*next, carry_out(next->step()));
  }

 private:
  void borrow_thread() {
    try {
      lender_->start([this] { serve(); });
    } catch (const std::system_error& cause) {
      throw error(std::string("a device's thread cannot be started: ") + cause.what());
    }
    has_borrowed_ = asleep_ = true;
  }

  command* take() {
    std::unique_lock lock(mutex_);
    if (has_borrowed_ && queue_.empty()) {
      has_borrowed_ = false;
      changed_.notify_all();
      return nullptr;
    }
    asleep_ = queue_.empty();
    changed_.wait(lock, [&] { return dismissed_ || !queue_.empty(); });
    asleep_ = false;
    woken_at_ = std::exchange(called_at_, std::nullopt);
    if (queue_.empty()) dismissed_ = false;
    return queue_.pop_front();
  }

  outcome carry_out(const instruction& next) {
    outcome result;
    result.start = clock_seconds();
    try {
      if (next.what != action::run || !sink_->cancelled()) execute_(next, result);
    } catch (...) {
      result.error = std::current_exception();
    }
    result.end = clock_seconds();
    return result;
  }

  completion_sink* sink_;
  std::function<void(const instruction&, outcome&)> execute_;
  std::mutex mutex_;
  std::condition_variable changed_;
  intrusive_queue<command> queue_;
  thread_cache* lender_ = nullptr;
  bool has_borrowed_ = false;
  bool dismissed_ = false;
  bool asleep_ = false;
  std::optional<double> called_at_;
  std::optional<double> woken_at_;  // The serving thread's own.
  body_thread thread_;
};

}  // namespace yoke::detail

#pragma once

#include <yoke/detail/backend/backend.hpp>
#include <yoke/detail/process/body_thread.hpp>
#include <yoke/detail/util/clock.hpp>
#include <yoke/detail/util/intrusive_queue.hpp>

#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <optional>
#include <utility>

namespace yoke::detail {

/// Carries out commands one at a time, in order, and reports them: on a thread of its own, or on a guest's.
class worker {
 public:
  worker(completion_sink& sink, std::function<void(const instruction&, outcome&)> execute)
      : sink_(&sink), execute_(std::move(execute)) {}
  worker(const worker&) = delete;
  worker& operator=(const worker&) = delete;

  ~worker() {
    dismiss();
    thread_.join();
  }

  void start_thread() {
    thread_ = body_thread([this] { serve(); });
  }

  void push(command& next) noexcept {
    const std::scoped_lock lock(mutex_);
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
  command* take() {
    std::unique_lock lock(mutex_);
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
  bool dismissed_ = false;
  bool asleep_ = false;
  std::optional<double> called_at_;
  std::optional<double> woken_at_;  // The serving thread's own.
  body_thread thread_;
};

}  // namespace yoke::detail

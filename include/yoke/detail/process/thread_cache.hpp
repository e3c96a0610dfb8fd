#pragma once

#include <yoke/detail/process/body_thread.hpp>
#include <yoke/detail/tuning/streams.hpp>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <list>
#include <mutex>
#include <thread>
#include <utility>

namespace yoke::detail {

/// Threads for work that may block. It has as many as have lately been busy at once.
class thread_cache {
 public:
  thread_cache() = default;
  thread_cache(const thread_cache&) = delete;
  thread_cache& operator=(const thread_cache&) = delete;

  /// Waits for the work that has been started.
  ~thread_cache() {
    std::unique_lock lock(mutex_);
    closing_ = true;
    for (member& each : idle_) each.called.notify_one();
    has_ended_.wait(lock, [this] { return idle_.empty() && busy_.empty(); });
  }

  /// `work` must not throw. Throws std::system_error when a thread is needed and cannot start.
  void start(std::function<void()> work) {
    const std::scoped_lock lock(mutex_);
    if (idle_.empty()) {
      std::list<member> added(1);
      added.front().thread = body_thread([this, own = added.begin()] { serve(own); });
      idle_.splice(idle_.begin(), added);
    }
    idle_.front().work = std::move(work);
    idle_.front().called.notify_one();
    busy_.splice(busy_.begin(), idle_, idle_.begin());
  }

  /// Whether this is one of its threads.
  [[nodiscard]] bool is_callers() {
    const std::scoped_lock lock(mutex_);
    return std::ranges::count(busy_, std::this_thread::get_id(), &member::id) > 0;
  }

 private:
  struct member {
    std::function<void()> work;
    std::condition_variable called;
    std::thread::id id;
    body_thread thread;
  };

  void serve(std::list<member>::iterator own) {
    std::list<member> earlier;  // No thread can join itself, so each joins the one that ended before it.
    std::unique_lock lock(mutex_);
    own->id = std::this_thread::get_id();
    const std::chrono::duration<double> patience(tuning::jobs::idle_seconds);
    while (own->called.wait_for(lock, patience, [&] { return own->work || closing_; }) && own->work) {
      lock.unlock();
      std::exchange(own->work, nullptr)();
      lock.lock();
      idle_.splice(idle_.begin(), busy_, own);
    }
    earlier.swap(ended_);
    ended_.splice(ended_.begin(), idle_, own);
    has_ended_.notify_all();
  }

  std::mutex mutex_;
  std::condition_variable has_ended_;
  bool closing_ = false;
  std::list<member> idle_;  // The latest first, so that a light load lets the others end.
  std::list<member> busy_;
  std::list<member> ended_;  // Last, so that it is joined before the rest goes.
};

}  // namespace yoke::detail

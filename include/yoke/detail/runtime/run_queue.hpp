#pragma once

#include <yoke/detail/process/fork.hpp>
#include <yoke/detail/process/thread_cache.hpp>
#include <yoke/detail/runtime/alarm.hpp>
#include <yoke/detail/runtime/device_loads.hpp>
#include <yoke/detail/tuning/streams.hpp>
#include <yoke/detail/util/clock.hpp>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <future>
#include <map>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>

namespace yoke::detail {

/// Starts an executor's background runs in order, as many at once as keep its devices busy. The rest hold no thread,
/// and are placed when more is known.
///
/// Those in progress may never end, or may be waiting for one that is queued. So when none has started or ended for a
/// while, the oldest gives up its place, and goes on beside the rest.
class run_queue {
 public:
  run_queue(thread_cache& threads, const device_loads& loads) : threads_(&threads), loads_(&loads) {}
  run_queue(const run_queue&) = delete;
  run_queue& operator=(const run_queue&) = delete;

  /// Every run has ended, but its thread may not have left yet.
  ~run_queue() {
    std::unique_lock lock(mutex_);
    has_emptied_.wait(lock, [this] { return in_progress() == 0; });
  }

  /// Once the devices are open. It takes no lock.
  void set_width(std::size_t runs) { width_ = runs; }

  /// `number` is positive, and greater than that of any run which must come first. One that is `urgent` starts at once.
  /// Throws std::system_error when it needs a thread and gets none.
  void submit(std::int64_t number, std::packaged_task<void()> run, bool urgent) {
    const std::scoped_lock lock(mutex_);
    const auto added = waiting_.emplace(number, std::move(run)).first;
    try {
      if (urgent || in_progress() == 0) start(added, urgent ? urgent_ : placed_);
    } catch (...) {
      waiting_.erase(added);
      throw;
    }
    look_again();
  }

  /// Moves it to the front, if it is still waiting.
  void hurry(std::int64_t number) {
    const std::scoped_lock lock(mutex_);
    auto found = waiting_.extract(number);
    if (!found) return;
    found.key() = -number;
    waiting_.insert(std::move(found));
  }

 private:
  using queue = std::map<std::int64_t, std::packaged_task<void()>>;

  [[nodiscard]] std::size_t in_progress() const { return placed_.size() + beside_.size() + urgent_.size(); }
  [[nodiscard]] bool has_place() const { return placed_.size() < std::max<std::size_t>(width_, 1); }

  void start(queue::iterator run, queue& among) {
    threads_->start([this, number = run->first] { serve(number); });
    among.insert(waiting_.extract(run));
    if (&among == &placed_) last_change_ = clock_seconds();
  }

  [[nodiscard]] double patience() const {
    if (width_ == 0) return tuning::jobs::opening_seconds;
    if (loads_->runs_in_epochs() < width_) return tuning::jobs::blocked_seconds;
    return tuning::jobs::patience_per_run * static_cast<double>(in_progress());
  }

  [[nodiscard]] bool is_stuck() const { return clock_seconds() >= last_change_ + patience(); }

  [[nodiscard]] queue& holder_of(std::int64_t number) {
    if (placed_.contains(number)) return placed_;
    return beside_.contains(number) ? beside_ : urgent_;
  }

  /// Throws when a thread is needed and cannot start.
  void start_due() {
    if (!waiting_.empty() && !has_place() && is_stuck()) beside_.insert(placed_.extract(placed_.begin()));
    while (!waiting_.empty() && has_place()) start(waiting_.begin(), placed_);
  }

  void look_again() noexcept {
    try {
      start_due();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): it waits for the thread of another
    }
    // A run that blocks sends no word of it.
    if (!waiting_.empty()) alarm_.ring_by(clock_seconds() + tuning::jobs::blocked_seconds);
  }

  /// Goes on to the next run for as long as there is a place for one.
  void serve(std::int64_t number) {
    std::unique_lock lock(mutex_);
    for (;;) {
      std::packaged_task<void()> run = std::move(holder_of(number).at(number));
      lock.unlock();
      std::exchange(run, {})();
      lock.lock();
      if (!urgent_.contains(number)) last_change_ = clock_seconds();
      holder_of(number).erase(number);
      if (waiting_.empty() || !has_place()) break;
      last_change_ = clock_seconds();
      number = placed_.insert(waiting_.extract(waiting_.begin())).position->first;
    }
    if (in_progress() == 0) has_emptied_.notify_all();
  }

  thread_cache* threads_;
  const device_loads* loads_;
  std::atomic<std::size_t> width_ = 0;
  std::mutex mutex_;
  std::condition_variable has_emptied_;
  queue waiting_;
  queue placed_;  // In progress, and counted against the width.
  queue beside_;  // Those that have given up their places.
  queue urgent_;  // Those that never had one. They come and go however stuck the rest are.
  double last_change_ = 0;
  alarm_clock alarm_{mutex_, [this] { look_again(); }};
};

/// What an executor's runs have in common, apart from the devices. Handles share it, since the last run of an executor
/// that is gone closes the devices from one of these threads.
struct run_services {
  device_loads loads;
  thread_cache threads;
  run_queue background{threads, loads};

  static std::shared_ptr<run_services> make() { return {new run_services, destroy}; }

 private:
  /// It waits for its threads, so when the last owner is one of those another has to do it.
  static void destroy(run_services* services) noexcept {
    if (!services->threads.is_callers()) {
      delete services;
      return;
    }
    try {
      std::thread([services] { delete services; }).detach();
    } catch (const std::exception&) {
      never_destroy(services);
    }
  }
};

}  // namespace yoke::detail

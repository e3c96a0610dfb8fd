#pragma once

#include <yoke/detail/process/thread_cache.hpp>
#include <yoke/detail/runtime/alarm.hpp>
#include <yoke/detail/runtime/device_loads.hpp>
#include <yoke/detail/tuning/streams.hpp>
#include <yoke/detail/util/clock.hpp>

#include <algorithm>
#include <array>
#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <future>
#include <map>
#include <mutex>
#include <set>
#include <utility>

namespace yoke::detail {

/// Starts an executor's background runs, as many at once as keep its devices busy. The rest hold no thread, and are
/// placed when more is known. Nor does one that waits for a buffer or a stream: it parks until it is hurried.
///
/// A run waits for a place only behind runs of like length, which form a tier. Those may never end, or may be waiting
/// for one that is queued. So when none has started or ended for a while, the oldest gives up its place, and goes on
/// beside the rest.
class run_queue {
 public:
  run_queue(thread_cache& threads, const device_loads& loads) : threads_(&threads), loads_(&loads) {}
  run_queue(const run_queue&) = delete;
  run_queue& operator=(const run_queue&) = delete;

  /// Every run has ended, but its thread may not have left yet.
  ~run_queue() {
    std::unique_lock lock(mutex_);
    has_emptied_.wait(lock, [this] { return jobs_.empty(); });
  }

  /// Once the devices are open. It takes no lock.
  void set_width(std::size_t runs) { width_ = runs; }

  /// Runs start in the order of their numbers, but one that `is_urgent` needs no place. `attempt()` is false when the
  /// run has parked. The future is ready once it has been true.
  /// Throws std::system_error when it needs a thread and gets none.
  std::future<void> submit(std::uint64_t number, std::size_t epochs, bool is_urgent, std::function<bool()> attempt) {
    const auto& longest = tuning::jobs::tier_epochs;
    tier& own = tiers_.at(static_cast<std::size_t>(std::ranges::lower_bound(longest, epochs) - longest.begin()));
    const std::scoped_lock lock(mutex_);
    job& added = jobs_.emplace(number, job{number, std::move(attempt), &own, &own.waiting, is_urgent}).first->second;
    std::future<void> has_left = added.has_left.get_future();
    try {
      own.waiting.insert(number);
      if (is_urgent || in_progress() == 0) start(added);
    } catch (...) {
      erase(added);
      throw;
    }
    look_again();
    return has_left;
  }

  /// Moves it to the front, to be tried again if it has parked or is about to. One that `is_urgent` may be about to
  /// block, so it gives up any place.
  void hurry(std::uint64_t number, bool is_urgent = false) noexcept {
    const std::scoped_lock lock(mutex_);
    const auto found = jobs_.find(number);
    if (found == jobs_.end()) return;
    job& run = found->second;
    run.is_urgent = run.is_urgent || is_urgent;
    run.is_hurried = true;
    const bool is_in_progress = run.among == &run.own->placed || run.among == &beside_;
    if (is_in_progress && !run.is_urgent) return;
    move(run, is_in_progress ? beside_ : front_for(run));
    look_again();
  }

 private:
  using group = std::set<std::uint64_t>;  // Numbers move between these without allocating.

  struct tier {
    group waiting;
    group hurried;
    group placed;  // In progress, and counted against the width.
    double last_change = 0;

    [[nodiscard]] const group& next() const { return hurried.empty() ? waiting : hurried; }
  };

  struct job {
    std::uint64_t number = 0;
    std::function<bool()> attempt;
    tier* own = nullptr;
    group* among = nullptr;
    bool is_urgent = false;
    bool is_hurried = false;  // Since its latest attempt began.
    std::promise<void> has_left;
  };

  static void move(job& run, group& to) { to.insert(std::exchange(run.among, &to)->extract(run.number)); }

  void erase(const job& run) {
    run.among->erase(run.number);
    jobs_.erase(jobs_.find(run.number));
  }

  [[nodiscard]] group& front_for(const job& run) { return run.is_urgent ? urgent_ : run.own->hurried; }

  [[nodiscard]] std::size_t in_progress() const {
    std::size_t count = beside_.size();
    for (const tier& each : tiers_) count += each.placed.size();
    return count;
  }

  [[nodiscard]] bool has_place(const tier& which) const {
    return which.placed.size() < std::max<std::size_t>(width_, 1);
  }

  /// No run that has a place can block before the devices are open.
  [[nodiscard]] bool is_stuck(const tier& which) const {
    if (width_ == 0 || which.next().empty() || has_place(which)) return false;
    const double patience = loads_->runs_in_epochs() < width_
                                ? tuning::jobs::blocked_seconds
                                : tuning::jobs::patience_per_run * static_cast<double>(in_progress());
    return clock_seconds() >= which.last_change + patience;
  }

  /// Null when none may start.
  [[nodiscard]] job* next_due() {
    if (!urgent_.empty()) return &jobs_.at(*urgent_.begin());
    for (const tier& each : tiers_) {
      if (!each.next().empty() && has_place(each)) return &jobs_.at(*each.next().begin());
    }
    return nullptr;
  }

  /// Urgent runs come and go however stuck the rest are.
  static void note_change(const job& run) {
    if (!run.is_urgent) run.own->last_change = clock_seconds();
  }

  void admit(job& run) {
    move(run, run.is_urgent ? beside_ : run.own->placed);
    note_change(run);
  }

  /// Throws when a thread is needed and cannot start.
  void start(job& run) {
    threads_->start([this, first = &run] { serve(first); });
    admit(run);
  }

  void look_again() noexcept {
    for (tier& each : tiers_) {
      if (is_stuck(each)) move(jobs_.at(*each.placed.begin()), beside_);
    }
    try {
      while (job* const run = next_due()) start(*run);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): it waits for another's thread, or the alarm
    }
    // A run that blocks sends no word of it.
    if (jobs_.size() > in_progress() + parked_.size()) alarm_.ring_by(clock_seconds() + tuning::jobs::blocked_seconds);
  }

  /// Goes on to the next run for as long as one is due.
  void serve(job* run) {
    std::unique_lock lock(mutex_);
    while (run != nullptr) {
      run->is_hurried = false;
      lock.unlock();
      const bool has_ended = run->attempt();
      lock.lock();
      note_change(*run);
      if (has_ended) {
        run->has_left.set_value();
        erase(*run);
      } else {
        move(*run, run->is_hurried ? front_for(*run) : parked_);
        // Starts the alarm's thread, which must try again if none can start when the run is woken.
        alarm_.ring_by(clock_seconds() + tuning::jobs::blocked_seconds);
      }
      run = next_due();
      if (run != nullptr) admit(*run);
      look_again();
    }
    if (jobs_.empty()) has_emptied_.notify_all();
  }

  thread_cache* threads_;
  const device_loads* loads_;
  std::atomic<std::size_t> width_ = 0;
  std::mutex mutex_;
  std::condition_variable has_emptied_;
  std::map<std::uint64_t, job> jobs_;
  std::array<tier, tuning::jobs::tier_epochs.size() + 1> tiers_;
  group parked_;
  group urgent_;  // Waiting only for a thread.
  group beside_;  // In progress without a place.
  alarm_clock alarm_{mutex_, [this] { look_again(); }};
};

}  // namespace yoke::detail

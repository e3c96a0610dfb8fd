#pragma once

#include <yoke/config.hpp>
#include <yoke/detail/sync/body_scope.hpp>
#include <yoke/observer.hpp>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

namespace yoke::detail {

YOKE_DETAIL_SHARED inline std::atomic<std::size_t> runs_watched = 0;

YOKE_DETAIL_SHARED inline thread_local bool inside_an_observer = false;

/// An observer's own runs are not watched, nor those that they make in turn, or it would be called without end.
inline bool works_for_an_observer() {
  return inside_an_observer || (body_owner != nullptr && body_owner->for_an_observer);
}

/// The one place that tells observers about a run. Its destruction is the run's end.
class run_watch {
 public:
  run_watch(std::vector<std::shared_ptr<observer>> observers, std::optional<std::size_t> total_epochs,
            std::function<report()> so_far)
      : observers_(std::move(observers)), now_{++runs_watched, 0, total_epochs, 0, std::move(so_far)} {}
  run_watch(const run_watch&) = delete;
  run_watch& operator=(const run_watch&) = delete;

  ~run_watch() {
    read_clock();
    const calling inside;
    for (const auto& each : observers_) each->on_end(now_);
  }

  [[nodiscard]] bool may_touch_data() const {
    return !std::ranges::all_of(observers_, [](const auto& each) { return each->only_watches(); });
  }

  /// Throws what an observer throws.
  void epoch_ended() {
    ++now_.epochs;
    read_clock();
    const calling inside;
    for (const auto& each : observers_) each->on_epoch(now_);
  }

  /// During an epoch, from any thread.
  void device_stalled(device_stall stall) const noexcept {
    stall.run = now_.run;
    const calling inside;
    for (const auto& each : observers_) each->on_stall(stall);
  }

 private:
  struct calling {
    calling() { inside_an_observer = true; }
    calling(const calling&) = delete;
    calling& operator=(const calling&) = delete;
    ~calling() { inside_an_observer = false; }
  };

  void read_clock() { now_.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - began_).count(); }

  std::vector<std::shared_ptr<observer>> observers_;
  run_progress now_;
  std::chrono::steady_clock::time_point began_ = std::chrono::steady_clock::now();
};

}  // namespace yoke::detail

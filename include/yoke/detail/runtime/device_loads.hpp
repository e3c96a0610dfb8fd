#pragma once

#include <yoke/detail/schedule/device_table.hpp>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstddef>
#include <vector>

namespace yoke::detail {

/// What all the runs of an executor have given its devices to do. Times are by clock_seconds(). Use it under the
/// executor's lock.
class device_loads {
 public:
  /// Lists the batches of one run for as long as it is in an epoch, or waits for the memory to begin one.
  class entry {
   public:
    entry(device_loads& all, const device_table& table, const double& epoch_started)
        : all_(&all), table_(&table), epoch_started_(&epoch_started) {
      all.last_ends_.resize(table.devices.size());
      all.entries_.push_back(this);
      all.count_.store(all.entries_.size(), std::memory_order_relaxed);
    }
    entry(const entry&) = delete;
    entry& operator=(const entry&) = delete;

    ~entry() {
      std::erase(all_->entries_, this);
      all_->count_.store(all_->entries_.size(), std::memory_order_relaxed);
    }

   private:
    friend device_loads;

    device_loads* all_;
    const device_table* table_;
    const double* epoch_started_;
  };

  /// It needs no lock.
  [[nodiscard]] std::size_t runs_in_epochs() const { return count_.load(std::memory_order_relaxed); }

  void note_item_end(std::size_t device, double now) { last_ends_[device] = now; }

  /// How long a task would wait there, going by what the runs expect of their batches. Its `own` run's do not count.
  [[nodiscard]] double backlog_seconds(std::size_t device, std::size_t lanes, double now,
                                       const device_table* own = nullptr) const {
    double total = 0;
    std::size_t count = 0;
    double first_start = now;
    double first_seconds = 0;
    const auto add = [&](const batch& next, double epoch_started) {
      total += next.seconds;
      const double start = epoch_started + next.unblocked_at;
      if (count++ > 0 && start >= first_start) return;
      first_start = start;
      first_seconds = next.seconds;
    };
    for (const entry* run : entries_) {
      if (run->table_ == own) continue;
      for (const batch& each : run->table_->devices[device].in_flight) add(each, *run->epoch_started_);
      for (const batch& each : run->table_->devices[device].beside) add(each, *run->epoch_started_);
    }
    if (count < lanes) return 0;
    // A batch that is overdue is expected to go on for as long again.
    const double first_left = std::abs(first_seconds - (now - std::max(first_start, last_ends_[device])));
    return (total - first_seconds + first_left) / static_cast<double>(lanes);
  }

 private:
  std::vector<const entry*> entries_;
  std::vector<double> last_ends_;  // By device.
  std::atomic<std::size_t> count_ = 0;
};

}  // namespace yoke::detail

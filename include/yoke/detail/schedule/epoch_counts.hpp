#pragma once

#include <yoke/detail/graph/task.hpp>
#include <yoke/detail/schedule/device_table.hpp>

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <vector>

namespace yoke::detail {

/// How much of an epoch each device has run.
class epoch_counts {
 public:
  explicit epoch_counts(device_table& table)
      : table_(&table), indices_(table.devices.size()), unsplit_(table.devices.size()) {}

  [[nodiscard]] bool has_used(std::size_t device) const { return indices_[device] + unsplit_[device] > 0; }

  void begin_epoch() {
    std::ranges::fill(indices_, 0);
    std::ranges::fill(unsplit_, 0);
    for (device_state& state : table_->devices) state.counters.streams = 0;
  }

  void add(std::size_t device, const task& job, const batch& done) {
    device_state& state = table_->devices[device];
    device_report& counters = state.counters;
    const std::size_t indices = job.split ? done.indices.size() - done.skipped : job.fused_indices;
    indices_[device] += indices;
    counters.indices += indices;
    if (job.internal || job.opens) return;
    unsplit_[device] += std::max<std::size_t>(job.members.size(), 1);
    counters.items += done.width;
    counters.streams = std::max(counters.streams, done.trial ? 0 : done.width);
  }

  void end_epoch() {
    const std::vector<std::size_t>& done = std::ranges::max(indices_) > 0 ? indices_ : unsplit_;
    const auto total = static_cast<double>(std::accumulate(done.begin(), done.end(), std::size_t{0}));
    for (std::size_t device = 0; device < done.size(); ++device)
      table_->devices[device].counters.share = total > 0 ? static_cast<double>(done[device]) / total : 0;
  }

 private:
  device_table* table_;
  std::vector<std::size_t> indices_;
  std::vector<std::size_t> unsplit_;
};

}  // namespace yoke::detail

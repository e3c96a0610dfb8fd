#pragma once

#include <yoke/detail/device/device_descriptor.hpp>
#include <yoke/detail/graph/task.hpp>

#include <algorithm>
#include <cstddef>
#include <vector>

namespace yoke::detail {

/// The devices of all ranks as one list, in which `pin`, `only_on`, chunks and reports count.
class global_devices {
 public:
  std::vector<device_info> devices;

  void add_rank(const std::vector<device_info>& own) {
    devices.insert(devices.end(), own.begin(), own.end());
    ends_.push_back(devices.size());
  }

  [[nodiscard]] std::size_t ranks() const { return ends_.size(); }
  [[nodiscard]] range devices_of(std::size_t rank) const { return {rank == 0 ? 0 : ends_[rank - 1], ends_[rank]}; }

  [[nodiscard]] std::size_t rank_of(std::size_t device) const {
    return static_cast<std::size_t>(std::ranges::upper_bound(ends_, device) - ends_.begin());
  }

  /// For each rank, the pinned ratios or else the guessed speeds of those of its devices that the limits allow.
  [[nodiscard]] std::vector<double> weights(const task_limits& limits) const {
    std::vector<double> sums(ranks());
    for (std::size_t device = 0; device < devices.size(); ++device) {
      if (limits.bar(device)) continue;
      sums[rank_of(device)] += limits.ratios.empty() ? devices[device].speed_hint : limits.ratios[device];
    }
    return sums;
  }

  /// The same, but none for a rank that has no device of the task's kind, unless that leaves no rank.
  [[nodiscard]] std::vector<double> weights(const task& job) const {
    const std::vector<double> allowed = weights(job.limits);
    std::vector<double> able(ranks());
    for (std::size_t device = 0; device < devices.size(); ++device) {
      const launcher body = devices[device].kind == device_kind::cuda ? job.on_cuda : job.on_host;
      if (body != nullptr || job.host_only) able[rank_of(device)] = allowed[rank_of(device)];
    }
    return job.limits.ratios.empty() && std::ranges::max(able) > 0 ? able : allowed;
  }

  /// The same limits, counted among one rank's devices.
  [[nodiscard]] task_limits limits_on(std::size_t rank, const task_limits& limits) const {
    const range own = devices_of(rank);
    task_limits local{limits.min_item, limits.alignment, {}, {}};
    for (std::size_t device = own.begin; device < own.end; ++device) {
      if (!limits.ratios.empty()) local.ratios.push_back(limits.ratios[device]);
      if (std::ranges::count(limits.devices, device) > 0) local.devices.push_back(device - own.begin);
    }
    return local;
  }

 private:
  std::vector<std::size_t> ends_;
};

}  // namespace yoke::detail

#pragma once

#include <yoke/detail/control/split.hpp>
#include <yoke/detail/control/task_network.hpp>
#include <yoke/detail/util/finite.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace yoke::detail {

/// Lays a graph's tasks end to end over some devices, so that no large input has to be on two of them.
///
/// Tasks whose largest input from before the epoch is the same form a stage. One without any joins the task before it.
class pipeline_stages {
 public:
  explicit pipeline_stages(const task_network& network) : network_(&network), stage_of_(network.tasks()) {
    std::vector<std::size_t> stage_of_resident(network.residents.size(), SIZE_MAX);
    std::size_t stage = 0;
    for (std::size_t task = 0; task < network.tasks(); ++task) {
      const auto input_bytes = [&](const task_network::use& each) {
        return each.is_from_before ? network.residents[each.resident].bytes : 0;
      };
      const auto uses = network.uses_of(task);
      const auto largest = std::ranges::max_element(uses, {}, input_bytes);
      if (largest != uses.end() && input_bytes(*largest) > 0) {
        std::size_t& known = stage_of_resident[largest->resident];
        if (known == SIZE_MAX) known = stages_++;
        stage = known;
      }
      stage_of_[task] = stage;
    }
    add_up();
  }

  [[nodiscard]] std::size_t count() const { return stages_; }

  /// The device for each task, such that the busiest has least to do and all hold their stages. Empty if they cannot.
  [[nodiscard]] std::vector<std::uint32_t> spread_over(std::span<const std::size_t> devices) const {
    const split cut = fastest_split(stages_, 1, devices.size(), [&](std::size_t worker, range stages) {
      const std::size_t device = devices[worker];
      if (bytes_[stages.end] - bytes_[stages.begin] + passing_bytes_ > network_->budgets[device]) return forever;
      return seconds_[stages.end * network_->devices() + device] -
             seconds_[stages.begin * network_->devices() + device] + least_seconds;
    });
    std::vector<std::uint32_t> chosen;
    for (std::size_t task = 0; task < stage_of_.size() && !cut.empty(); ++task) {
      const auto holder = std::ranges::upper_bound(cut, stage_of_[task], {}, &range::end);
      chosen.push_back(static_cast<std::uint32_t>(devices[static_cast<std::size_t>(holder - cut.begin())]));
    }
    return chosen;
  }

 private:
  static constexpr double least_seconds = 1e-12;

  void add_up() {
    const std::size_t devices = network_->devices();
    seconds_.assign((stages_ + 2) * devices, 0);
    bytes_.assign(stages_ + 2, 0);
    std::vector<range> users(network_->residents.size());
    for (std::size_t task = 0; task < stage_of_.size(); ++task) {
      const std::size_t stage = stage_of_[task];
      for (std::size_t device = 0; device < devices && network_->placed[task]; ++device) {
        const float own = network_->seconds_of(task)[device];
        seconds_[(stage + 1) * devices + device] += own == task_network::cannot ? 0 : own;
      }
      for (const task_network::use& each : network_->uses_of(task))
        users[each.resident] = hull(users[each.resident], {stage, stage + 1});
    }
    for (std::size_t resident = 0; resident < users.size(); ++resident) {
      (users[resident].size() > 1 ? passing_bytes_ : bytes_[users[resident].end]) +=
          network_->residents[resident].bytes;
    }
    for (std::size_t stage = 1; stage <= stages_; ++stage) {
      bytes_[stage] += bytes_[stage - 1];
      for (std::size_t device = 0; device < devices; ++device)
        seconds_[stage * devices + device] += seconds_[(stage - 1) * devices + device];
    }
  }

  const task_network* network_;
  std::vector<std::size_t> stage_of_;  // By task.
  std::size_t stages_ = 0;
  std::vector<double> seconds_;  // Of the stages before each, by device. This and the next have one more.
  std::vector<double> bytes_;
  double passing_bytes_ = 0;  // That several stages use.
};

}  // namespace yoke::detail

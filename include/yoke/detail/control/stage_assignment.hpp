#pragma once

#include <yoke/detail/control/task_network.hpp>
#include <yoke/detail/tuning/streams.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

namespace yoke::detail {

/// For a network of several epochs: keeps each task on one device in all of them, so that its state never moves. The
/// busiest device then sets the rate. A short search improves on placing the longest tasks first.
class stage_assignment {
 public:
  /// The device for each task.
  static std::vector<std::uint32_t> of(const task_network& network) {
    stage_assignment stages(network);
    stages.place_greedily();
    if (stages.order_.size() <= tuning::unrolling::most_stages_to_search) stages.search(0);
    std::vector<std::uint32_t> devices(network.tasks());
    for (std::size_t task = 0; task < devices.size(); ++task) devices[task] = stages.best_[task % network.period];
    return devices;
  }

  /// Of those devices, only the ones of tasks whose state is costly to move. The others are nowhere.
  static std::vector<std::uint32_t> of_stateful(const task_network& network, std::vector<std::uint32_t> devices) {
    const task_network::link slowest = std::ranges::max(network.into, {}, &task_network::link::per_byte);
    for (std::size_t stage = 0; stage < network.period; ++stage) {
      double bytes = 0;
      for (const task_network::input& each : network.inputs_of(stage + network.period))
        bytes += each.from == stage ? each.bytes : 0;
      if (bytes * slowest.per_byte > tuning::unrolling::costly_state * network.seconds_of(stage)[devices[stage]])
        continue;
      for (std::size_t task = stage; task < devices.size(); task += network.period)
        devices[task] = task_network::nowhere;
    }
    return devices;
  }

 private:
  explicit stage_assignment(const task_network& network)
      : network_(&network),
        best_(network.period),
        trial_(network.period),
        loads_(network.devices()),
        lanes_(network.devices()) {
    for (const processor& each : network.processors) ++lanes_[each.device];
    for (std::size_t stage = 0; stage < network.period; ++stage) {
      if (network.placed[stage]) order_.push_back(stage);
    }
    std::ranges::sort(order_, std::greater{},
                      [&](std::size_t stage) { return std::pair(std::ranges::min(network.seconds_of(stage)), stage); });
  }

  [[nodiscard]] double load(std::size_t stage, std::size_t device) const {
    return network_->seconds_of(stage)[device] / lanes_[device];
  }

  void place_greedily() {
    std::vector<double> loads(lanes_.size());
    for (const std::size_t stage : order_) {
      std::uint32_t& best = best_[stage];
      for (std::uint32_t device = 1; device < loads.size(); ++device) {
        if (loads[device] + load(stage, device) < loads[best] + load(stage, best)) best = device;
      }
      loads[best] += load(stage, best);
    }
    best_load_ = std::ranges::max(loads);
  }

  /// Branch and bound, over the stages from that place in the order on.
  void search(std::size_t position) {
    if (position == order_.size()) {
      best_ = trial_;
      best_load_ = std::ranges::max(loads_);
      return;
    }
    const std::size_t stage = order_[position];
    for (std::uint32_t device = 0; device < loads_.size() && steps_ < tuning::unrolling::most_search_steps; ++device) {
      ++steps_;
      const double before = std::exchange(loads_[device], loads_[device] + load(stage, device));
      trial_[stage] = device;
      if (std::ranges::max(loads_) < (1 - tuning::unrolling::least_gain) * best_load_) search(position + 1);
      loads_[device] = before;
    }
  }

  const task_network* network_;
  std::vector<std::size_t> order_;   // The stages that need a device, longest first.
  std::vector<std::uint32_t> best_;  // By stage, as is the next.
  std::vector<std::uint32_t> trial_;
  std::vector<double> loads_;  // By device, as is the next.
  std::vector<double> lanes_;
  double best_load_ = 0;
  std::size_t steps_ = 0;
};

}  // namespace yoke::detail

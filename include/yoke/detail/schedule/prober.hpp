#pragma once

#include <yoke/detail/schedule/epoch_state.hpp>
#include <yoke/detail/schedule/schedule_context.hpp>
#include <yoke/detail/schedule/stealing.hpp>

#include <algorithm>
#include <cstddef>
#include <vector>

namespace yoke::detail {

/// Gives a device without a share a little work now and then, since otherwise nobody would learn that it has recovered.
class prober {
 public:
  prober(const schedule_context& work, const epoch_state& state, thief& stealer)
      : work_(&work), epoch_state_(&state), thief_(&stealer), probed_at_(work.fit.groups.size() * work.devices()) {}

  /// The graph has run for that much longer.
  void count_time(double seconds) { elapsed_ += seconds; }

  /// Hands the idle device a column to run, if that keeps all probing under its part of the time.
  bool probe(std::size_t device) {
    constexpr double time_for_probes = 0.02;
    for (const std::size_t id : epoch_state_->horizon()) {
      const task_group& group = work_->group(id);
      if (!group.shares[device].empty() || !work_->fit.allowed[id][device] || !group.pinned.empty()) continue;
      double& probed_at = probed_at_[work_->fit.group_of[id] * work_->devices() + device];
      const double allowance = (elapsed_ - probed_at) * time_for_probes / static_cast<double>(probed_at_.size());
      const double least = work_->shortest_batch(id, device) / 2;
      if (allowance < least) continue;

      const auto& queues = epoch_state_->tasks[id].queues;
      const auto victim =
          static_cast<std::size_t>(std::ranges::max_element(queues, {}, &task_queue::work) - queues.begin());
      if (victim == device || victim == epoch_state_->shared_queue() || queues[victim].pieces.empty()) continue;
      const range column = column_for(id, device, queues[victim].pieces.front().indices, least);
      const thief::candidate cost = thief_->price(group, victim, device, column);
      if (cost.thief_cost + cost.back > allowance) continue;
      thief_->take(group, victim, device, column);
      probed_at = elapsed_;
      return true;
    }
    return false;
  }

 private:
  [[nodiscard]] range column_for(std::size_t id, std::size_t device, range source, double seconds) const {
    const task_model& model = work_->model(id);
    const std::size_t size =
        std::min(model.map.indices_for(source, seconds / model.rate(work_->host, device)), source.size() / 8);
    return thief_->tail_of(id, source, static_cast<double>(size));
  }

  const schedule_context* work_;
  const epoch_state* epoch_state_;
  thief* thief_;
  std::vector<double> probed_at_;  // By group, then device.
  double elapsed_ = 0;
};

}  // namespace yoke::detail

#pragma once

#include <yoke/dispatch/homes.hpp>
#include <yoke/dispatch/workload.hpp>

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <vector>

namespace yoke::detail {

/// Predicts what a share of a group costs in a settled epoch, and what it costs to take one over.
class share_costs {
 public:
  explicit share_costs(const workload& work) : work_(&work) {
    for (const task_group& group : work.fit.groups) {
      claims_.clear();
      add_claims(work, group, {0, group.size}, claims_);
      all_bytes_.push_back(memory_demand(work, claims_).total());
    }
  }

  /// The part of a share's rows that a device can keep in `fill` of its budget. Its other shares take their memory
  /// first.
  [[nodiscard]] double resident(const task_group& group, std::size_t device, range share, double fill = 1) const {
    const device_state& state = work_->host.devices[device];
    if (!state.has_memory()) return 1;
    const double budget = fill * static_cast<double>(state.traits.memory->budget());
    if (std::accumulate(all_bytes_.begin(), all_bytes_.end(), 0.0) <= budget) return 1;
    claims_.clear();
    add_claims(*work_, group, share, claims_);
    for (const task_group& other : work_->fit.groups) {
      if (&other != &group && !other.shares.empty() && !other.shares[device].empty())
        add_claims(*work_, other, other.shares[device], claims_);
    }
    return memory_demand(*work_, claims_).resident(budget);
  }

  [[nodiscard]] double epoch_seconds(const task_group& group, std::size_t device, range share) const {
    if (share.empty()) return 0;
    if (!work_->fit.allowed_for(group)[device]) return forever;
    const device_state& state = work_->host.devices[device];
    const double streamed = 1 - resident(group, device, share);
    double compute = 0;
    double in = 0;
    double out = 0;
    double fixed = 0;
    for (const std::size_t id : group.tasks) {
      const task_model& model = work_->model(id);
      compute += model.rate(work_->host, device) * model.map.work(share);
      fixed += model.on[device].fixed();
      if (state.has_memory()) add_traffic(group, id, share, streamed, in, out);
    }
    const double copy = std::max(state.upload_seconds(in), state.download_seconds(out));
    // Streaming costs a little even when it hides, which keeps shares resident when it would gain next to nothing.
    return state.latency + fixed + work_->combined_seconds(device, compute, copy) + (streamed > 0 ? 0.01 * copy : 0);
  }

  /// The time to bring a device the rows of a share that will then stay there.
  [[nodiscard]] double move_seconds(const task_group& group, std::size_t device, range share) const {
    if (share.empty()) return 0;
    const double stays = resident(group, device, share);
    claims_.clear();
    add_claims(*work_, group, share, claims_);
    double seconds = 0;
    for (const claim& each : claims_) {
      const planned_buffer& buffer = work_->graph.buffers[each.buffer];
      if (each.sums || !buffer.live_in || comes_every_epoch(each.buffer)) continue;
      seconds += work_->host.fetch_seconds(device, *buffer.data, each.rows);
    }
    return stays < 1 ? 0 : seconds;  // A share that streams pays for its rows in every epoch instead.
  }

 private:
  [[nodiscard]] bool comes_every_epoch(std::size_t buffer) const {
    return work_->fresh[buffer] || work_->graph.buffers[buffer].written_unsplit;
  }

  void add_traffic(const task_group& group, std::size_t id, range share, double streamed, double& in,
                   double& out) const {
    const task& job = work_->job(id);
    for (std::size_t i = 0; i < job.accesses.size(); ++i) {
      const access& through = job.accesses[i];
      const std::size_t buffer = work_->graph.tasks[id].buffers[i];
      const bool arrives = through.reads() && comes_every_epoch(buffer) && first_user(group, buffer) == id;
      if (through.map.is_whole() || (!arrives && streamed == 0)) continue;
      const auto bytes = static_cast<double>(through.buffer->bytes_of(job.window(through, share)));
      if (through.reads()) in += arrives ? bytes : bytes * streamed;
      if (through.writes()) out += bytes * streamed;
    }
  }

  [[nodiscard]] std::size_t first_user(const task_group& group, std::size_t buffer) const {
    return *std::ranges::find_if(
        group.tasks, [&](std::size_t id) { return std::ranges::count(work_->graph.tasks[id].buffers, buffer) > 0; });
  }

  const workload* work_;
  std::vector<double> all_bytes_;
  mutable std::vector<claim> claims_;
};

}  // namespace yoke::detail

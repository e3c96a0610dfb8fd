#pragma once

#include <yoke/detail/schedule/schedule_context.hpp>
#include <yoke/detail/schedule/split/homes.hpp>
#include <yoke/detail/tuning/memory.hpp>

#include <algorithm>
#include <cstddef>
#include <vector>

namespace yoke::detail {

/// Predicts what a share of a group costs in a settled epoch, and what it costs to take one over.
class share_costs {
 public:
  explicit share_costs(const schedule_context& context) : context_(&context) {
    for (const task_group& group : context.layout.groups) {
      claims_.clear();
      add_claims(context, group, {0, group.size}, claims_);
      all_bytes_ += memory_demand(context, claims_).total();
    }
  }

  /// The part of a share's rows that a device can keep in `fill` of its budget. Its other shares take their memory
  /// first.
  [[nodiscard]] double resident(const task_group& group, std::size_t device, range share, double fill = 1) const {
    const device_state& state = context_->device(device);
    if (!state.has_memory()) return 1;
    const double budget = fill * static_cast<double>(state.traits.memory->budget());
    if (all_bytes_ <= budget) return 1;
    claims_.clear();
    add_claims(*context_, group, share, claims_);
    for (const task_group& other : context_->layout.groups) {
      if (&other != &group && !other.shares.empty() && !other.shares[device].empty())
        add_claims(*context_, other, other.shares[device], claims_);
    }
    return memory_demand(*context_, claims_).resident(budget);
  }

  [[nodiscard]] double epoch_seconds(const task_group& group, std::size_t device, range share) const {
    if (share.empty()) return 0;
    if (!context_->layout.allowed_for(group)[device]) return forever;
    const device_state& state = context_->device(device);
    const double streamed = 1 - resident(group, device, share);
    double compute = 0;
    double in = 0;
    double out = 0;
    double fixed = 0;
    for (const std::size_t id : group.tasks) {
      const task_model& model = context_->model(id);
      const auto passes = static_cast<double>(context_->records[id].passes);
      compute += passes * model.rate(context_->table(), device) * model.map.work(share);
      fixed += passes * model.on[device].fixed();
      if (state.has_memory()) add_traffic(group, id, share, streamed, in, out);
    }
    const double copy = std::max(state.upload_seconds(in), state.download_seconds(out));
    const double latency = context_->is_replaying ? 0 : context_->table().comparable_latency(device);
    const double seconds = latency + fixed + context_->combined_seconds(device, compute, copy);
    if (streamed == 0) return seconds;
    // Streamed batches are small, and each makes trips through the dispatcher: to be issued, saved and freed.
    const double batch_bytes =
        streaming_bytes(static_cast<double>(state.traits.memory->budget())) / tuning::streaming::batches;
    const double trip = fixed + state.link_in.fixed() + state.link_out.fixed() + state.latency;
    const double trips = std::max(in, out) / batch_bytes * trip;
    return std::max(seconds, copy + trips) + 2 * (state.upload_seconds(batch_bytes) + trip);
  }

  /// The time to bring a device the rows of a share that will then stay there.
  [[nodiscard]] double move_seconds(const task_group& group, std::size_t device, range share) const {
    if (share.empty()) return 0;
    const device_state& state = context_->device(device);
    const double stays = resident(group, device, share);
    claims_.clear();
    add_claims(*context_, group, share, claims_);
    const double bytes = memory_demand(*context_, claims_).total() * stays;
    const bool has_room = !state.has_memory() || bytes <= static_cast<double>(state.traits.memory->available());
    double seconds = 0;
    for (const claim& each : claims_) {
      const planned_buffer& buffer = context_->graph.buffers[each.buffer];
      if (each.sums || !buffer.live_in || comes_every_epoch(each.buffer)) continue;
      const replica* at = buffer.data->find_replica(state.traits.memory.get());
      if (has_room || (at != nullptr && home_will_do(at->home, each.rows, stays, 1))) {
        seconds += stays < 1 ? 0 : context_->table().fetch_seconds(device, *buffer.data, each.rows);
      } else {  // The old home has to go before the new one is filled.
        seconds += (buffer.written ? 2 : 1) *
                   state.upload_seconds(static_cast<double>(buffer.data->bytes_of(each.rows)) * stays);
      }
    }
    return seconds;
  }

 private:
  [[nodiscard]] bool comes_every_epoch(std::size_t buffer) const {
    return context_->fresh[buffer] || context_->graph.buffers[buffer].written_unsplit;
  }

  void add_traffic(const task_group& group, std::size_t id, range share, double streamed, double& in,
                   double& out) const {
    const task& job = context_->job(id);
    for (std::size_t i = 0; i < job.accesses.size(); ++i) {
      const access& through = job.accesses[i];
      const std::size_t buffer = context_->graph.tasks[id].buffers[i];
      const bool arrives = through.reads() && comes_every_epoch(buffer) && first_user(group, buffer) == id;
      if (through.map.same_for_all() || (!arrives && streamed == 0)) continue;
      const auto bytes = static_cast<double>(through.buffer->bytes_of(job.window(through, share)));
      if (through.reads()) in += arrives ? bytes : bytes * streamed;
      if (through.writes()) out += bytes * streamed;
    }
  }

  [[nodiscard]] std::size_t first_user(const task_group& group, std::size_t buffer) const {
    return *std::ranges::find_if(
        group.tasks, [&](std::size_t id) { return std::ranges::count(context_->graph.tasks[id].buffers, buffer) > 0; });
  }

  const schedule_context* context_;
  double all_bytes_ = 0;
  mutable std::vector<claim> claims_;
};

}  // namespace yoke::detail

#pragma once

#include <yoke/detail/schedule/placement/placement.hpp>
#include <yoke/detail/schedule/schedule_context.hpp>

#include <algorithm>
#include <cstddef>
#include <span>
#include <vector>

namespace yoke::detail {

/// For each task that a replay may run on several GPUs: those that need its results under a placement, through others
/// of its kind too.
class needed_replicas {
 public:
  explicit needed_replicas(const schedule_context& context) : context_(&context) {
    for (std::size_t id = context.graph.tasks.size(); id-- > 0;) {
      if (context.job(id).is_replicable) last_first_.push_back(id);
    }
  }

  [[nodiscard]] bool is_needed(std::size_t id, std::size_t gpu) const {
    return needed_[id * context_->devices() + gpu];
  }

  /// Returns whether there are any.
  bool find(const placement& tried, std::span<const std::size_t> gpus) {
    if (last_first_.empty()) return false;
    needed_.assign(context_->graph.tasks.size() * context_->devices(), false);
    for (const std::size_t gpu : gpus) {
      is_read_.assign(context_->graph.buffers.size(), false);
      for (const std::size_t id : context_->split_tasks) {
        if (!tried.shares[context_->layout.group_of[id]][gpu].empty()) note_reads(id);
      }
      walk_back(gpu);
      walk_back(gpu);  // For results that the next epoch reads.
    }
    return std::ranges::count(needed_, true) > 0;
  }

 private:
  void walk_back(std::size_t gpu) {
    for (const std::size_t id : last_first_) {
      const planned_task& each = context_->graph.tasks[id];
      for (std::size_t i = 0; i < each.buffers.size(); ++i) {
        if (!each.job->accesses[i].writes() || !is_read_[each.buffers[i]]) continue;
        needed_[id * context_->devices() + gpu] = true;
        note_reads(id);
      }
    }
  }

  void note_reads(std::size_t id) {
    const planned_task& each = context_->graph.tasks[id];
    for (std::size_t i = 0; i < each.buffers.size(); ++i) {
      if (each.job->accesses[i].reads()) is_read_[each.buffers[i]] = true;
    }
  }

  const schedule_context* context_;
  std::vector<std::size_t> last_first_;
  std::vector<bool> needed_;   // By task, then device.
  std::vector<bool> is_read_;  // By buffer, on the GPU in hand.
};

}  // namespace yoke::detail

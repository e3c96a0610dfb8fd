#pragma once

#include <yoke/detail/region/range_set.hpp>
#include <yoke/detail/schedule/epoch_state.hpp>
#include <yoke/detail/schedule/schedule_context.hpp>

#include <cstddef>
#include <span>

namespace yoke::detail {

/// Lays trials out in the queues of an epoch, and afterwards hands the rest of the indices back to the shares.
class trial_layout {
 public:
  trial_layout(const schedule_context& context, epoch_state& epoch) : context_(&context), epoch_(&epoch) {}

  /// The first stretch of an open task's indices that are neither issued nor anchored.
  [[nodiscard]] range first_free(std::size_t id) const {
    const range_set left = free_indices(id);
    return left.empty() ? range{} : *left.begin();
  }

  /// Anchors that many indices to each device, side by side from the front of first_free(), which has room for them.
  /// The rest are nobody's until follow_shares().
  void set_side_by_side(std::size_t id, std::span<const std::size_t> counts) {
    range_set left = take_free_indices(id);
    std::size_t next = left.begin()->begin;
    for (std::size_t device = 0; device < counts.size(); next += counts[device++]) {
      if (counts[device] == 0) continue;
      const range indices{next, next + counts[device]};
      epoch_->give(id, device, {.indices = indices, .held_by = anchor::trial});
      left.erase(indices);
    }
    for (const range rest : left) epoch_->give(id, epoch_->shared_queue(), {rest});
  }

  /// Returns whether the device had not needed all of its indices.
  bool end_trial(std::size_t id, std::size_t device) {
    bool had_any = false;
    for (pending_range& each : epoch_->tasks[id].queues[device].ranges) {
      if (each.held_by != anchor::trial) continue;
      each.held_by = anchor::none;
      had_any = true;
    }
    return had_any;
  }

  /// What the open tasks have yet to issue goes to the devices whose shares it is in.
  void follow_shares() {
    for (const std::size_t id : epoch_->open) {
      const range_set left = take_free_indices(id);
      const split& shares = context_->group(id).shares;
      for (std::size_t device = 0; device < shares.size(); ++device)
        left.for_each_in(shares[device], [&](range part) { epoch_->give(id, device, {part}); });
    }
  }

 private:
  [[nodiscard]] range_set free_indices(std::size_t id) const {
    range_set found;
    for (const task_queue& queue : epoch_->tasks[id].queues) {
      for (const pending_range& each : queue.ranges) {
        if (!each.is_anchored()) found.insert(each.indices);
      }
    }
    return found;
  }

  range_set take_free_indices(std::size_t id) {
    range_set found = free_indices(id);
    epoch_->remove_unanchored(id);
    return found;
  }

  const schedule_context* context_;
  epoch_state* epoch_;
};

}  // namespace yoke::detail

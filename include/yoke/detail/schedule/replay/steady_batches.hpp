#pragma once

#include <yoke/detail/schedule/schedule_context.hpp>
#include <yoke/detail/tuning/dispatch.hpp>
#include <yoke/detail/tuning/replay.hpp>
#include <yoke/range.hpp>

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

namespace yoke::detail {

/// Indices that a device takes at once, as an item on each of `width` lanes.
struct steady_batch {
  std::size_t device = 0;
  range indices;
  std::size_t width = 1;
  std::size_t first_lane = 0;
};

/// Cuts the shares of a settled split task into as few batches as its limits allow.
class steady_batches {
 public:
  static std::vector<steady_batch> of(const schedule_context& context, std::size_t id) {
    steady_batches cutter(context, id);
    for (std::size_t device = 0; device < context.devices(); ++device) cutter.add_share(device);
    return std::move(cutter.batches_);
  }

  /// Whether the kernels of a task's group last long enough there for small halos to travel beside them.
  static bool hides_halos(const schedule_context& context, std::size_t id, std::size_t device) {
    const task_group& group = context.group(id);
    double seconds = 0;
    for (const std::size_t member : group.tasks)
      seconds += context.compute_seconds(member, device, group.shares[device]);
    return seconds >= static_cast<double>(group.tasks.size()) * context.shortest_hiding_kernel(device);
  }

 private:
  steady_batches(const schedule_context& context, std::size_t id)
      : context_(&context), id_(id), group_(&context.group(id)) {}

  /// The borders go first, so that they travel while the rest is computed. Rows at the seam of a periodic buffer are
  /// set apart too, since they are copied to be contiguous.
  void add_share(std::size_t device) {
    const range share = group_->shares[device];
    if (share.empty()) return;
    range inner = share;
    if (context_->device(device).has_memory()) {
      const std::size_t sent =
          context_->device(device).traits.copies_overlap
              ? reach_of_readers(hides_halos(*context_, id_, device) ? 0 : tuning::replay::inline_copy_bytes)
              : 0;
      const std::size_t low = round_up(std::max(share.begin > 0 ? sent : 0, seam_reach(share.begin)), group_->grain);
      const std::size_t high = std::max(share.end < group_->size ? sent : 0, seam_reach(group_->size - share.end));
      if (share.size() / tuning::halos_to_reorder >= std::max(low, round_up(high, group_->grain)))
        inner = {share.begin + low, high > 0 ? round_down(share.end - high, group_->grain) : share.end};
    }
    add_range(device, {share.begin, inner.begin}, 1);
    add_range(device, {inner.end, share.end}, 1);
    const device_traits& traits = context_->device(device).traits;
    add_range(device, inner, std::max(traits.item_threads, context_->model(id_).on[device].streams.streams()));
  }

  /// How far into its results the halos of other shares reach, if they are too large to be copied between kernels.
  [[nodiscard]] std::size_t reach_of_readers(std::size_t inline_bytes) const {
    std::size_t reach = 0;
    for (const access& written : context_->job(id_).accesses) {
      if (!written.writes()) continue;
      for (const std::size_t reader : group_->tasks) {
        for (const access& through : context_->job(reader).accesses) {
          const std::size_t rows = std::min(through.map.reach, group_->size);
          if (through.buffer == written.buffer && written.buffer->bytes_of({0, rows}) > inline_bytes)
            reach = std::max(reach, rows);
        }
      }
    }
    return reach;
  }

  /// For the end of a share that is `distance` from the task's.
  [[nodiscard]] std::size_t seam_reach(std::size_t distance) const {
    std::size_t reach = 0;
    for (const access& through : context_->job(id_).accesses) {
      if (through.map.kind == mapping::rule::periodic && distance < through.map.reach)
        reach = std::max(reach, std::min(through.map.reach, group_->size));
    }
    return reach;
  }

  void add_range(std::size_t device, range left, std::size_t lanes) {
    const std::size_t grain = group_->grain;
    const double weight = static_cast<double>(group_->shares[device].size()) / static_cast<double>(group_->size);
    while (!left.empty() && batches_.size() <= tuning::replay::most_steps) {
      const std::size_t wanted = context_->chosen.item_size({device, group_->size, left.size(), weight, left.size()});
      const std::size_t size = std::min(wanted, context_->under_watchdog(id_, device, left));
      const range indices = context_->with_remainder(id_, left, std::max(round_down(size, grain), grain));
      batches_.push_back({device, indices, std::clamp<std::size_t>(indices.size() / grain, 1, lanes)});
      left.begin = indices.end;
    }
  }

  const schedule_context* context_;
  std::size_t id_;
  const task_group* group_;
  std::vector<steady_batch> batches_;
};

}  // namespace yoke::detail

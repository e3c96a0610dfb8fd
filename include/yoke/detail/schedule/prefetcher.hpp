#pragma once

#include <yoke/detail/instruction/recording.hpp>
#include <yoke/detail/schedule/placement/placement.hpp>
#include <yoke/detail/schedule/schedule_context.hpp>
#include <yoke/detail/schedule/split/homes.hpp>
#include <yoke/detail/tuning/dispatch.hpp>
#include <yoke/detail/tuning/placement.hpp>

#include <algorithm>
#include <cstddef>
#include <span>
#include <utility>
#include <vector>

namespace yoke::detail {

/// Uploads the constant rows of a later placement to devices that have no share yet, beside the epochs that others run.
/// An epoch waits for its uploads, so each is sized to end before the epoch would.
class prefetcher {
 public:
  explicit prefetcher(schedule_context& context)
      : context_(&context),
        homes_(context.devices()),
        is_able_(context.devices()),
        fruitless_epochs_(context.devices()) {
    const task_graph& graph = context.graph;
    // A part of a larger graph leaves the homes alone, epochs in flight have no forecast end, and a loop's windows wait
    // until no command is in flight.
    if (graph.keeps_homes || graph.is_unrolled() || std::ranges::any_of(graph.tasks, &planned_task::in_loop)) return;
    for (std::size_t device = 0; device < context.devices(); ++device)
      is_able_[device] = context.device(device).has_memory() && context.device(device).traits.copies_overlap;
  }

  /// Before a plan. The inputs of an unsplit task would queue behind a prefetch to its device.
  void update_may_prefetch(std::span<const std::size_t> unsplit_devices) {
    context_->may_prefetch = is_able_;
    for (std::size_t id = 0; id < unsplit_devices.size(); ++id) {
      const task& job = context_->job(id);
      if (!job.split && job.size > 0 && !job.is_replicable) context_->may_prefetch[unsplit_devices[id]] = false;
    }
  }

  /// Replaces the placement to prefetch for, which may be null. The present shares have been applied.
  void aim_at(const placement* later) {
    const placement present = context_->present_shares();
    is_loading_ = false;
    for (std::size_t device = 0; device < homes_.size(); ++device) {
      home_choice& own = homes_[device];
      own.claims.clear();
      if (later == nullptr || !context_->may_prefetch[device] || present.uses(device)) continue;
      choose_homes(*context_, device, own, later);
      std::erase_if(own.claims, [&](const claim& each) {
        return each.sums || !context_->constant[each.buffer] || own.resident < 1;
      });
      is_loading_ = is_loading_ || !own.claims.empty();
    }
  }

  /// Null unless the device is to hold rows for the later placement.
  [[nodiscard]] const home_choice* homes_of(std::size_t device) const {
    return homes_[device].claims.empty() ? nullptr : &homes_[device];
  }

  /// Returns true once, when all that can be prefetched has been.
  bool begin_epoch() {
    for (std::size_t device = 0; is_loading_ && device < homes_.size(); ++device) {
      fruitless_epochs_[device] = seconds_left(device) > 0 ? fruitless_epochs_[device] + 1 : 0;
      if (fruitless_epochs_[device] > tuning::prefetch::most_fruitless_epochs) give_up(device);
    }
    return std::exchange(has_just_finished_, false);
  }

  /// Until the last device has its rows, if its link were never idle.
  [[nodiscard]] double seconds_left() const {
    double longest = 0;
    for (std::size_t device = 0; is_loading_ && device < homes_.size(); ++device)
      longest = std::max(longest, seconds_left(device));
    return longest;
  }

  /// During a dynamic epoch that is forecast to end at `end`. Only a part of the time left is queued, since the
  /// forecast may be wrong and a stop cannot cancel a copy. The next completion calls again.
  void top_up(double now, double end) {
    if (!is_loading_) return;
    const double wanted = std::min(tuning::prefetch::part_queued * tuning::prefetch::time_beside(end - now),
                                   tuning::batch::longest_uninterrupted);
    for (std::size_t device = 0; device < homes_.size(); ++device) {
      double& free_at = context_->device(device).link_free_at;
      const double queued = std::max(free_at - now, 0.0);
      if (2 * queued < wanted) free_at = now + queued + load(device, wanted - queued);
    }
    note_progress();
  }

  /// Beside a window that is likely to take so long.
  void issue_beside(const recording& script, double seconds) {
    if (!is_loading_) return;
    for (std::size_t device = 0; device < homes_.size(); ++device) {
      if (std::ranges::count(script.threads, device, &thread_program::device) == 0) {
        load(device, tuning::prefetch::time_beside(seconds));
      } else if (script.keeps_state && homes_of(device) != nullptr) {
        give_up(device);  // Every pass needs its streams.
      }
    }
    note_progress();
  }

 private:
  [[nodiscard]] double seconds_left(std::size_t device) const {
    double seconds = 0;
    for (const claim& each : homes_[device].claims)
      seconds += context_->table().fetch_seconds(device, *context_->graph.buffers[each.buffer].data, each.rows);
    return seconds;
  }

  void note_progress() {
    is_loading_ = seconds_left() > 0;
    has_just_finished_ = !is_loading_;
  }

  void give_up(std::size_t device) {
    is_able_[device] = false;
    homes_[device].claims.clear();
  }

  /// Issues uploads that take at most `seconds`, and returns how long they take.
  double load(std::size_t device, double seconds) {
    home_choice& own = homes_[device];
    std::erase_if(own.claims, [&](const claim& each) { return !context_->constant[each.buffer]; });
    if (own.claims.empty()) return 0;
    apply_homes(*context_, device, own);
    double spent = 0;
    for (const claim& each : own.claims) {
      operand wanted{.buffer = context_->graph.buffers[each.buffer].data.get(), .window = each.rows};
      if (context_->table().memories.reserve(device, {&wanted, 1}, /*may_evict=*/false) != reservation::ready) {
        give_up(device);
        break;
      }
      context_->table().copies.fetch_nearby(*wanted.buffer, *wanted.place, each.rows);
      for (const range gap : wanted.place->valid.gaps(each.rows)) {
        const range rows = front_of(gap, *wanted.buffer, device, seconds - spent);
        if (rows.empty()) return spent;
        context_->table().copies.prefetch(*wanted.buffer, *wanted.place, rows);
        fruitless_epochs_[device] = 0;
        spent += context_->device(device).upload_seconds(static_cast<double>(wanted.buffer->bytes_of(rows)));
        if (rows != gap) return spent;
      }
    }
    return spent;
  }

  /// As many of the rows as a link carries in that time.
  [[nodiscard]] range front_of(range rows, const storage& buffer, std::size_t device, double seconds) const {
    const double fixed = context_->device(device).upload_seconds(1);
    const double all = context_->device(device).upload_seconds(static_cast<double>(buffer.bytes_of(rows)));
    if (all <= seconds) return rows;
    const double part = seconds > fixed ? (seconds - fixed) / (all - fixed) : 0;
    return {rows.begin, rows.begin + static_cast<std::size_t>(part * static_cast<double>(rows.size()))};
  }

  schedule_context* context_;
  std::vector<home_choice> homes_;  // By device. Only constant rows are claimed.
  std::vector<bool> is_able_;       // By device, as is the next.
  std::vector<std::size_t> fruitless_epochs_;
  bool is_loading_ = false;
  bool has_just_finished_ = false;
};

}  // namespace yoke::detail

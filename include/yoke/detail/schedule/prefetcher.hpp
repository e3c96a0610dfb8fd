#pragma once

#include <yoke/detail/control/split.hpp>
#include <yoke/detail/instruction/recording.hpp>
#include <yoke/detail/schedule/placement/placement.hpp>
#include <yoke/detail/schedule/schedule_context.hpp>
#include <yoke/detail/schedule/split/homes.hpp>
#include <yoke/detail/tuning/dispatch.hpp>
#include <yoke/detail/tuning/placement.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <span>
#include <utility>
#include <vector>

namespace yoke::detail {

/// Uploads constant rows before they are needed, mostly to idle devices beside the epochs that others run.
/// An epoch waits for its uploads, so each is sized to end before the epoch would.
class prefetcher {
 public:
  explicit prefetcher(schedule_context& context) : context_(&context), devices_(context.devices()) {
    const task_graph& graph = context.graph;
    // A part of a larger graph leaves the homes alone, epochs in flight have no forecast end, and a loop's windows wait
    // until no command is in flight.
    if (graph.keeps_homes || graph.is_unrolled() || std::ranges::any_of(graph.tasks, &planned_task::in_loop)) return;
    for (std::size_t device = 0; device < context.devices(); ++device)
      devices_[device].is_able = context.device(device).has_memory() && context.device(device).traits.copies_overlap;
  }

  [[nodiscard]] bool is_able(std::size_t device) const { return devices_[device].is_able; }
  [[nodiscard]] bool is_loading(std::size_t device) const { return devices_[device].is_loading(); }
  [[nodiscard]] std::size_t loading_devices() const { return loading_devices_; }

  /// Before a plan for split tasks. The inputs of an unsplit one would queue behind a prefetch to its device.
  void update_may_prefetch(std::span<const std::size_t> unsplit_devices) {
    const bool may_wait = !std::exchange(has_waited_in_vain_, false);
    for (std::size_t device = 0; device < devices_.size(); ++device)
      context_->may_prefetch[device] = may_wait && is_able(device);
    for (std::size_t id = 0; id < unsplit_devices.size(); ++id) {
      const task& job = context_->job(id);
      if (!job.split && job.size > 0 && !job.is_replicable) context_->may_prefetch[unsplit_devices[id]] = false;
    }
  }

  /// Replaces the placement to prefetch for, which may be null. The present shares have been applied.
  void aim_at(const placement* later) {
    const placement present = context_->present_shares();
    for (std::size_t device = 0; device < devices_.size(); ++device) {
      home_choice& wanted = devices_[device].wanted;
      devices_[device].clear();
      if (later == nullptr || !context_->may_prefetch[device] || present.uses(device)) continue;
      choose_homes(*context_, device, wanted, later);
      std::erase_if(wanted.claims, [&](const claim& each) {
        return each.sums || !context_->constant[each.buffer] || wanted.resident < 1;
      });
    }
    skip_loaded();
    // The forecast can overlook scattered rows. It would do so again, so the next plan may not wait.
    has_waited_in_vain_ = later != nullptr && loading_devices_ == 0;
    has_just_finished_ = has_just_finished_ || has_waited_in_vain_;
  }

  /// The same for the rows of unsplit tasks, by device and in the order to load them. They have no homes.
  void aim_at(std::vector<std::vector<claim>> claims) {
    for (std::size_t device = 0; device < devices_.size(); ++device) {
      devices_[device].clear();
      context_->may_prefetch[device] = is_able(device);
      if (is_able(device)) devices_[device].wanted.claims = std::move(claims[device]);
    }
    skip_loaded();
  }

  /// Null unless the device is to hold rows for a later share.
  [[nodiscard]] const home_choice* homes_of(std::size_t device) const {
    const home_choice& wanted = devices_[device].wanted;
    return wanted.claims.empty() || context_->split_tasks.empty() ? nullptr : &wanted;
  }

  /// Returns true once, when all that can be prefetched has been, which may be nothing.
  bool begin_epoch() {
    if (loading_devices_ > 0) note_progress();
    for (std::size_t device = 0; device < devices_.size(); ++device) {
      device_rows& own = devices_[device];
      own.fruitless_epochs = own.is_loading() ? own.fruitless_epochs + 1 : 0;
      if (own.fruitless_epochs > tuning::prefetch::most_fruitless_epochs) own.give_up();
      for (const claim& each : own.wanted.claims) context_->table().memories.keep(device, data_of(each), each.rows);
    }
    return std::exchange(has_just_finished_, false);
  }

  /// Cuts a window short after the pass in which the last rows will arrive, since a plan is then due.
  [[nodiscard]] std::size_t passes_until_loaded(double pass_seconds, std::size_t most) const {
    double left = 0;
    for (std::size_t device = 0; loading_devices_ > 0 && device < devices_.size(); ++device)
      left = std::max(left, seconds_left(device));
    if (left == 0) return most;
    const double seconds = (left + tuning::prefetch::round_trip) / tuning::prefetch::part_of_epoch;
    return static_cast<std::size_t>(std::min(std::ceil(seconds / pass_seconds), static_cast<double>(most)));
  }

  /// During a dynamic epoch that is forecast to end at `end`. Only a part of the time left is queued, since the
  /// forecast may be wrong and a stop cannot cancel a copy. The next completion calls again.
  void top_up(double now, double end) {
    if (loading_devices_ == 0) return;
    const double wanted = std::min(tuning::prefetch::part_queued * tuning::prefetch::time_beside(end - now),
                                   tuning::batch::longest_uninterrupted);
    for (std::size_t device = 0; device < devices_.size(); ++device) {
      double& free_at = context_->device(device).link_free_at;
      const double queued = std::max(free_at - now, 0.0);
      if (is_loading(device) && 2 * queued < wanted) free_at = now + queued + load(device, wanted - queued);
    }
    note_progress();
  }

  /// Beside a window that is likely to take so long.
  void issue_beside(const recording& script, double seconds) {
    if (loading_devices_ == 0) return;
    for (std::size_t device = 0; device < devices_.size(); ++device) {
      if (!is_loading(device)) continue;
      if (std::ranges::count(script.threads, device, &thread_program::device) == 0) {
        load(device, tuning::prefetch::time_beside(seconds));
      } else if (script.keeps_state) {
        devices_[device].give_up();  // Every pass needs its streams.
      }
    }
    note_progress();
  }

 private:
  struct device_rows {
    home_choice wanted;      // Only constant rows are claimed.
    std::size_t loaded = 0;  // The claims at the front that need nothing more.
    std::size_t fruitless_epochs = 0;
    std::size_t shortages = 0;  // Of memory.
    bool is_able = false;

    [[nodiscard]] bool is_loading() const { return loaded < wanted.claims.size(); }
    [[nodiscard]] std::span<const claim> left() const { return std::span(wanted.claims).subspan(loaded); }

    void clear() {
      wanted.claims.clear();
      loaded = 0;
    }

    void give_up() {
      is_able = false;
      clear();
    }
  };

  [[nodiscard]] storage& data_of(const claim& rows) const { return *context_->graph.buffers[rows.buffer].data; }

  /// Zero too when the rows have ceased to be constant.
  [[nodiscard]] double seconds_left(std::size_t device, const claim& rows) const {
    return context_->constant[rows.buffer] ? context_->table().fetch_seconds(device, data_of(rows), rows.rows) : 0;
  }

  [[nodiscard]] double seconds_left(std::size_t device) const {
    double seconds = 0;
    for (const claim& each : devices_[device].left()) seconds += seconds_left(device, each);
    return seconds;
  }

  void skip_loaded() {
    loading_devices_ = 0;
    for (std::size_t device = 0; device < devices_.size(); ++device) {
      device_rows& own = devices_[device];
      while (own.is_loading() && seconds_left(device, own.left().front()) == 0) ++own.loaded;
      loading_devices_ += own.is_loading() ? 1 : 0;
    }
  }

  void note_progress() {
    skip_loaded();
    has_just_finished_ = loading_devices_ == 0;
  }

  /// Issues uploads that take at most `seconds`, and returns how long they take.
  double load(std::size_t device, double seconds) {
    device_rows& own = devices_[device];
    if (homes_of(device) != nullptr) apply_homes(*context_, device, own.wanted);
    double spent = 0;
    for (const claim& each : own.left()) {
      if (!context_->constant[each.buffer]) continue;
      operand wanted{.buffer = &data_of(each), .window = each.rows};
      if (context_->table().memories.reserve(device, {&wanted, 1}, /*may_evict=*/false) != reservation::ready) {
        own.clear();
        own.is_able = ++own.shortages < tuning::prefetch::most_shortages;
        break;
      }
      context_->table().copies.fetch_nearby(*wanted.buffer, *wanted.place, each.rows);
      const auto upload_seconds = [&](range rows) {
        return context_->device(device).upload_seconds(static_cast<double>(wanted.buffer->bytes_of(rows)));
      };
      for (const range gap : wanted.place->valid.gaps(each.rows)) {
        const range rows = longest_by_deadline(gap, 1, seconds - spent, upload_seconds);
        if (rows.empty()) return spent;
        context_->table().copies.prefetch(*wanted.buffer, *wanted.place, rows);
        own.fruitless_epochs = 0;
        spent += upload_seconds(rows);
        if (rows != gap) return spent;
      }
    }
    return spent;
  }

  schedule_context* context_;
  std::vector<device_rows> devices_;
  std::size_t loading_devices_ = 0;
  bool has_just_finished_ = false;
  bool has_waited_in_vain_ = false;
};

}  // namespace yoke::detail

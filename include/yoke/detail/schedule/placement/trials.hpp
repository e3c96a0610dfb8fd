#pragma once

#include <yoke/detail/schedule/epoch_state.hpp>
#include <yoke/detail/schedule/feedback_loop.hpp>
#include <yoke/detail/schedule/schedule_context.hpp>
#include <yoke/detail/tuning/placement.hpp>

#include <cmath>
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <vector>

namespace yoke::detail {

/// Keeps bulk data off the devices until a plan has seen the timings that decide where it belongs.
///
/// A task that has not been timed is on trial when it first opens: each device may issue only as many of its indices as
/// are cheap to move. When those have been timed, the graph is planned again if they were a surprise, and the rest goes on.
class trials {
 public:
  trials(schedule_context& context, epoch_state& epoch, feedback_loop& feedback)
      : context_(&context), epoch_(&epoch), feedback_(&feedback), states_(context.graph.tasks.size()) {
    if (!feedback.awaits_trials()) return;
    for (const std::size_t id : context.split_tasks) context.on_trial[id] = context.group(id).has_thieves;
    left_ = static_cast<std::size_t>(std::ranges::count(context.on_trial, true));
  }

  /// When the devices that have reported should wait no longer for the others.
  [[nodiscard]] double wake_at() const { return first_report_ + patience_; }

  /// Its open tasks have been given no allowances yet.
  void begin_epoch() {
    if (left_ > 0) std::ranges::fill(states_, std::vector<state>());
    on_trial_.clear();
    first_report_ = forever;
    plans_ = 0;
    tried_kinds_.clear();
  }

  /// A batch has ended, and is no longer in flight.
  void note_batch(std::size_t id, std::size_t device, double now) {
    if (states_[id].empty() || states_[id][device].at != stage::running) return;
    const task_queue& queue = epoch_->tasks[id].queues[device];
    const bool can_go_on = (!queue.ranges.empty() && queue.allowance >= context_->group(id).grain) || is_in_flight(id, device);
    if (can_go_on && !feedback_->estimates().is_reliable(id, device)) return;
    states_[id][device].at = stage::reported;
    surprise_ = std::max(surprise_, feedback_->estimates().surprise(id, device));
    first_report_ = std::min(first_report_, now);
  }

  /// After everything that could be issued has been. Returns whether more may be now.
  bool review(double now) {
    if (left_ == 0) return false;
    bool has_changed = false;
    const std::vector<std::size_t> open(epoch_->lookahead().begin(), epoch_->lookahead().end());
    for (const std::size_t id : open) has_changed = (context_->on_trial[id] && states_[id].empty() && begin_trial(id)) || has_changed;
    if (has_changed || on_trial_.empty()) return has_changed;
    const bool is_idle = context_->table().commands.in_flight() == 0;
    if (!is_idle && (is_forever(first_report_) || (is_any_running() && now < wake_at()))) return false;
    end_round(is_idle);
    return true;
  }

 private:
  enum class stage : std::uint8_t { untried, running, reported, cleared };
  struct state {
    stage at = stage::untried;
    std::uint8_t tries = 0;
  };

  [[nodiscard]] bool is_in_flight(std::size_t id, std::size_t device) const {
    return std::ranges::count(context_->device(device).in_flight, id, &batch::task) > 0;
  }

  [[nodiscard]] bool is_any_running() const {
    for (const std::size_t id : on_trial_) {
      for (std::size_t device = 0; device < context_->devices(); ++device) {
        if (states_[id][device].at == stage::running && is_in_flight(id, device)) return true;
      }
    }
    return false;
  }

  [[nodiscard]] bool needs_trial(std::size_t id, std::size_t device) const {
    const cost_estimates& estimates = feedback_->estimates();
    return !epoch_->tasks[id].queues[device].ranges.empty() && (!estimates.is_timed(id) || !estimates.knows_speed(device));
  }

  /// Over the widest link.
  [[nodiscard]] double least_upload_seconds(double bytes) const {
    double least = forever;
    for (const device_state& each : context_->table().devices) least = each.has_memory() ? std::min(least, each.upload_seconds(bytes)) : least;
    return least;
  }

  /// To fetch the inputs of some indices, and to send on their results if the device turns out to be the wrong one.
  [[nodiscard]] double commitment(std::size_t id, std::size_t device, range indices) const {
    const task& job = context_->job(id);
    double written = 0;
    for (const access& through : job.accesses)
      written += through.writes() ? static_cast<double>(through.buffer->bytes_of(job.window(through, indices))) : 0;
    const bool may_be_wrong = !feedback_->plans().has_plan() || !feedback_->estimates().knows_speed(device);
    return context_->fetch_seconds(id, device, indices) + (may_be_wrong ? std::max(context_->device(device).download_seconds(written), least_upload_seconds(written)) : 0);
  }

  [[nodiscard]] range least_trial(std::size_t id, std::size_t device) const {
    return context_->with_remainder(id, epoch_->tasks[id].queues[device].ranges.front().indices, tuning::trials::fewest_grains * context_->group(id).grain);
  }

  /// Sets patience_, which is also what a trial's copies may take.
  void set_budget() {
    const auto bytes = static_cast<double>(context_->graph.bytes);
    const double epoch = std::max(context_->epoch_seconds, bytes / tuning::forecast::guessed_bytes_per_second);
    const double run = least_upload_seconds(bytes) + epoch * context_->learnt().future.ahead(epoch).sure;
    patience_ = std::max(tuning::trials::part_of_run * run, tuning::trials::least_seconds);
  }

  void allow(std::size_t id, std::size_t device) {
    const range least = least_trial(id, device);
    const range all = context_->group(id).shares[device];
    const double divisible = commitment(id, device, all) - commitment(id, device, least);
    const double budget = patience_ * std::pow(tuning::trials::growth, states_[id][device].tries++);
    const double part = divisible > budget ? budget / divisible : 1;
    epoch_->tasks[id].queues[device].allowance = std::max(round_up(least.size(), context_->group(id).grain), static_cast<std::size_t>(part * static_cast<double>(all.size())));
    states_[id][device].at = stage::running;
  }

  /// False when it has to wait: the first plan needs only one task of each name, and none that follows another.
  bool begin_trial(std::size_t id) {
    const bool is_first_round = !feedback_->plans().has_plan();
    const auto is_unissued = [&](const range_edge& edge) { return context_->on_trial[edge.earlier]; };
    if (is_first_round && (std::ranges::any_of(context_->graph.tasks[id].follows, is_unissued) || !tried_kinds_.insert(feedback_->estimates().kind_of(id)).second))
      return false;
    states_[id].assign(context_->devices(), {});
    on_trial_.push_back(id);
    set_budget();
    if (is_first_round) {
      allow_where_affordable(id);
    } else if (!advance(id, false)) {
      on_trial_.pop_back();
    }
    return true;
  }

  /// Inputs that every item needs can make even the least trial costly. It may take as long as the graph's data would.
  void allow_where_affordable(std::size_t id) {
    std::vector<double> costs(context_->devices(), forever);
    for (std::size_t device = 0; device < costs.size(); ++device) {
      if (!epoch_->tasks[id].queues[device].ranges.empty()) costs[device] = commitment(id, device, least_trial(id, device));
    }
    double inputs = 0;
    for (const planned_buffer& each : context_->graph.buffers)
      inputs += each.live_in ? static_cast<double>(each.data->bytes_of(each.data->all())) * (each.data->zero().empty() ? 1 : 0) : 0;
    const double limit = std::max({patience_, least_upload_seconds(inputs), std::ranges::min(costs)});
    for (std::size_t device = 0; device < costs.size(); ++device) {
      if (costs[device] <= limit) allow(id, device);
    }
  }

  /// After a plan. Returns whether the task is still on trial.
  bool advance(std::size_t id, bool is_idle) {
    bool goes_on = false;
    for (std::size_t device = 0; device < context_->devices(); ++device) {
      stage& own = states_[id][device].at;
      const bool is_in_doubt = own == stage::reported && !feedback_->estimates().is_reliable(id, device) && states_[id][device].tries < tuning::trials::most_tries;
      if ((own == stage::untried || is_in_doubt) && needs_trial(id, device)) {
        allow(id, device);
      } else if (own != stage::running || is_idle || !(needs_trial(id, device) || is_in_flight(id, device))) {
        // One without a share may get one from the next plan, and be tried then.
        const bool has_share = !epoch_->tasks[id].queues[device].ranges.empty();
        own = own == stage::untried && !has_share ? own : stage::cleared;
        epoch_->tasks[id].queues[device].allowance = own == stage::cleared ? SIZE_MAX : 0;
      }
      goes_on = goes_on || own == stage::running;
    }
    if (!goes_on) {
      context_->on_trial[id] = false;
      states_[id].clear();
      --left_;
    }
    return goes_on;
  }

  void end_round(bool is_idle) {
    const bool is_surprising = surprise_ > tuning::planner::surprise * context_->epoch_seconds;
    if (!feedback_->plans().has_plan() || (is_surprising && plans_ < tuning::planner::most_plans_in_an_epoch)) {
      const bool had_homes = feedback_->plans().has_plan();
      if (feedback_->replan_during(*epoch_) || !had_homes) {
        epoch_->follow_shares();
        feedback_->assign_homes();
      }
      ++plans_;
      surprise_ = 0;
      set_budget();
    }
    first_report_ = forever;
    std::erase_if(on_trial_, [&](std::size_t id) { return !advance(id, is_idle); });
  }

  schedule_context* context_;
  epoch_state* epoch_;
  feedback_loop* feedback_;
  std::vector<std::vector<state>> states_;  // By task, then device. Empty unless its trial is under way.
  std::vector<std::size_t> on_trial_;       // Those tasks.
  std::set<std::size_t> tried_kinds_;       // Before the first plan.
  std::size_t left_ = 0;                    // Tasks whose trials have not ended.
  std::size_t plans_ = 0;                   // In this epoch.
  double surprise_ = 0;                     // Since the last, in seconds of an epoch.
  double first_report_ = forever;
  double patience_ = 0;
};

}  // namespace yoke::detail

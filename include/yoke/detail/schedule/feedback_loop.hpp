#pragma once

#include <yoke/detail/control/checked_trim.hpp>
#include <yoke/detail/schedule/epoch_state.hpp>
#include <yoke/detail/schedule/model/buffer_watch.hpp>
#include <yoke/detail/schedule/model/cost_estimates.hpp>
#include <yoke/detail/schedule/placement/first_split.hpp>
#include <yoke/detail/schedule/placement/planner.hpp>
#include <yoke/detail/schedule/placement/share_costs.hpp>
#include <yoke/detail/schedule/prefetcher.hpp>
#include <yoke/detail/schedule/schedule_context.hpp>
#include <yoke/detail/schedule/split/homes.hpp>
#include <yoke/detail/schedule/unsplit/list_scheduler.hpp>
#include <yoke/detail/tuning/placement.hpp>
#include <yoke/detail/util/stopwatch.hpp>

#include <algorithm>
#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

namespace yoke::detail {

/// A split that has just moved.
struct split_move {
  const char* reason = nullptr;
  const task_group* group = nullptr;
};

/// Learns from the timings of an epoch, or of a sampled pass, asks the planner when they give cause, and applies its
/// plans.
class feedback_loop {
 public:
  feedback_loop(schedule_context& context, const list_scheduler& unsplit, prefetcher& uploads)
      : context_(&context),
        unsplit_(&unsplit),
        prefetcher_(&uploads),
        trims_(context.layout.cohorts.size(), checked_trim(context.devices())) {
    graph_layout& layout = context.layout;
    for (std::size_t group = 0; group < layout.groups.size(); ++group)
      layout.groups[group].shares = first_split(context, costs_, group);
    adapts_ = context.rules().retune && !context.rules().shared_queue &&
              std::ranges::any_of(layout.groups, &task_group::has_thieves);
    if (adapts_) estimates_.refresh(context.table());
  }

  /// Whether there is a placement to choose.
  [[nodiscard]] bool adapts() const { return adapts_; }
  [[nodiscard]] const cost_estimates& estimates() const { return estimates_; }
  [[nodiscard]] const planner& plans() const { return planner_; }
  /// In this epoch, or just before it.
  [[nodiscard]] const std::vector<split_move>& moves() const { return moves_; }
  /// Of this epoch, on the dynamic path.
  [[nodiscard]] double forecast_end() const { return forecast_end_; }
  /// Ever.
  [[nodiscard]] std::size_t move_count() const { return move_count_; }

  void count_epochs(std::size_t count, double seconds) {
    epochs_ += count;
    context_->learnt().epochs += count;
    context_->learnt().future.count(count);
    context_->seconds_run += seconds;
    since_plan_ += seconds;
    planner_.count_epochs(count, seconds);
  }

  void note_new_structure() { costs_.count_bytes(); }

  /// A dynamic epoch that is like those to come.
  void observe_epoch(double seconds) { planner_.errors.observe(seconds); }

  /// A replay drains once for each window, which the forecast counts only if that is for each pass.
  void observe_window(std::size_t passes, double seconds) {
    const double drain = context_->table().has_gpus() ? tuning::forecast_errors::drain_seconds : 0;
    const bool is_counted = passes == 1 && planner_.forecast.given.waits_each_epoch;
    const double net = std::max(seconds - (is_counted ? 0 : drain), seconds / 2);
    planner_.errors.observe(net / static_cast<double>(passes), passes);
  }

  /// The task models have their samples.
  void learn(const std::vector<cohort_epoch>& cohorts) {
    has_news_ = true;
    for (const std::size_t id : context_->split_tasks) {
      if (context_->records[id].passes > 0) is_abrupt_ |= context_->model(id).learn(context_->rules());
    }
    if (adapts_) {
      estimates_.note_passes();
      trim(cohorts);
    }
    for (std::size_t device = 0; device < context_->devices(); ++device) {
      // After an excursion the models are as they were, and the pace is all that remembers it.
      const auto strayed = [&](std::size_t id) {
        return context_->model(id).on[device].last_verdict == verdict::excursion;
      };
      if (std::ranges::none_of(context_->split_tasks, strayed) && context_->rules().detect_changes)
        context_->device(device).pace = 1;
    }
  }

  void begin_epoch() {
    moves_.clear();
    planner_.forecast.given.is_issued.clear();  // A plan within the last epoch may have thrown.
    forecast_end_ = planner_.epoch_seconds();
    const bool has_prefetched = prefetcher_->begin_epoch();
    if (buffers_.look(epochs_ == 0) && adapts_) {
      costs_.count_bytes();
      replan(epochs_ > 1 ? "the host has begun or ceased to rewrite a buffer" : "the first timings");
    } else if (!planner_.has_plan() && epochs_ == 0 && has_timings()) {
      replan("earlier timings");
      moves_.clear();
    } else if (has_prefetched && adapts_) {
      replan("a device has prefetched its rows");
    } else {
      retune();
    }
  }

  /// `passes` is for a loop, whose moves have to pay before it ends.
  void retune(std::optional<epochs_ahead> passes = std::nullopt) {
    if (!adapts_ || !std::exchange(has_news_, false) || !has_timings()) return;
    if (context_->learnt().epochs <= 1 && !passes) {
      replan("the first timings");
    } else if (is_abrupt_ && (is_affordable() ||
                              estimates_.surprise() > tuning::planner::change_to_search * planner_.epoch_seconds())) {
      if (estimates_.surprise() > tuning::planner::lasting_shift * planner_.epoch_seconds()) planner_.note_shift();
      replan("a speed has changed", passes);
    } else if (has_trimmed_ && is_affordable()) {
      replan("devices keep finishing at different times", passes);
    } else if (is_plan_due()) {
      replan("the timings show a faster split", passes);
    }
    if (epochs_ >= tuning::planner::learning_epochs) planner_.end_learning();
  }

  /// Within the first epoch, as trials end. Returns whether the shares have moved.
  bool replan_during(const epoch_state& epoch, double now) {
    std::vector<bool>& is_issued = planner_.forecast.given.is_issued;
    for (const task_progress& each : epoch.tasks) is_issued.push_back(each.unissued == 0);
    const bool has_moved = replan("the first timings");
    is_issued.clear();
    forecast_end_ = now + planner_.move_seconds();
    return has_moved;
  }

  /// Before anything is lowered, since other graphs, or swap_contents, may have touched the replicas.
  void assign_homes() {
    for (std::size_t device = 0; device < context_->devices(); ++device) {
      const device_state& state = context_->device(device);
      if (!state.has_memory() || (context_->graph.keeps_homes && state.spare_bytes > 0)) continue;
      const home_choice* const prefetched = prefetcher_->homes_of(device);
      if (prefetched == nullptr) choose_homes(*context_, device, homes_);
      if (awaits_trials()) homes_.claims.clear();
      apply_homes(*context_, device, prefetched != nullptr ? *prefetched : homes_);
    }
  }

  /// The shares only say where the trials are, so no memory is set aside for them.
  [[nodiscard]] bool awaits_trials() const {
    return adapts_ && context_->table().has_device_memory && !planner_.has_plan();
  }

 private:
  [[nodiscard]] bool has_timings() const {
    const auto is_timed = [&](std::size_t id) { return context_->model(id).rate(context_->table(), 0) > 0; };
    return adapts_ && std::ranges::any_of(context_->split_tasks, is_timed);
  }

  /// Of the rates, as a part of the shares' time. A task that is mostly fixed cost has a noisy rate that matters
  /// little.
  [[nodiscard]] double mean_of(double (change_detector::*measure)() const) const {
    double total = 0;
    double seconds = 0;
    for (const std::size_t id : context_->split_tasks) {
      for (std::size_t device = 0; device < context_->devices(); ++device) {
        const task_cost& cost = context_->model(id).on[device];
        const range share = context_->group(id).shares[device];
        if (!cost.rate.known() || share.empty()) continue;
        const double work = cost.rate.level() * context_->model(id).map.work(share);
        total += (cost.rate.*measure)() * work;
        seconds += cost.fixed() + work;
      }
    }
    return seconds > 0 ? total / seconds : 0;
  }

  /// The PID acts on what the models miss, where tasks flow into each other and so finish times can be compared.
  void trim(const std::vector<cohort_epoch>& cohorts) {
    const bool is_settled = !std::exchange(has_just_moved_, false) && !is_abrupt_ && planner_.has_plan();
    for (std::size_t cohort = 0; cohort < trims_.size(); ++cohort) {
      if (is_abrupt_) trims_[cohort].reset();
      if (!is_settled || !context_->rules().trim_by_pid || !context_->layout.cohorts[cohort].one_stage) continue;
      std::vector<double> predicted(context_->devices());
      for (std::size_t device = 0; device < predicted.size(); ++device)
        predicted[device] = costs_.present_seconds(cohort, device);
      has_trimmed_ |= trims_[cohort].observe(cohorts[cohort].finish, mean_of(&change_detector::noise), predicted);
    }
  }

  [[nodiscard]] bool is_affordable() const {
    return since_plan_ >= plan_seconds_ / tuning::planner::time_for_surprises;
  }

  /// Planning is costly, so unless the timings are a surprise it waits until it can afford to.
  [[nodiscard]] bool is_plan_due() const {
    if (since_plan_ >= pause_ * plan_seconds_ / tuning::planner::time_for_planning) return true;
    if (planner_.has_goal() && epochs_ <= 2) return true;  // A second call shows that there is a loop.
    return (is_affordable() || epochs_ <= tuning::planner::learning_epochs) &&
           std::max(estimates_.surprise(), planner_.unforeseen_seconds()) >
               tuning::planner::surprise * planner_.epoch_seconds();
  }

  void set_conditions() {
    forecast_inputs& given = planner_.forecast.given;
    if (is_abrupt_ || given.is_replayed != context_->is_replaying) planner_.errors.drop_samples();
    given.is_replayed = context_->is_replaying;
    given.waits_each_epoch = !context_->learnt().future.is_known();
    given.unsplit_devices.resize(context_->graph.tasks.size());
    for (std::size_t id = 0; id < given.unsplit_devices.size(); ++id)
      given.unsplit_devices[id] = unsplit_->device_of(id);
    prefetcher_->update_may_prefetch(given.unsplit_devices);
    for (std::size_t cohort = 0; cohort < trims_.size(); ++cohort) {
      for (std::size_t device = 0; device < context_->devices(); ++device)
        costs_.set_factor(cohort, device, trims_[cohort].factor(device));
    }
  }

  /// A gain that the models' own uncertainty could explain is no reason to move. One epoch cannot show that
  /// uncertainty, so the timer's stands in for it.
  [[nodiscard]] double doubt() const {
    const std::size_t epochs = context_->learnt().epochs;
    if (epochs > 1) return tuning::planner::uncertainty_margin * mean_of(&change_detector::uncertainty);
    return epochs == 1 ? tuning::planner::doubt_after_one_epoch * context_->table().timing_error : 0;
  }

  /// Returns whether the shares have moved.
  bool replan(const char* reason, std::optional<epochs_ahead> passes = std::nullopt) {
    const stopwatch timed(context_->table().planning_seconds);
    const double sure_seconds = context_->learnt().future.sure_seconds(context_->epoch_seconds);
    estimates_.refresh(context_->table(), tuning::planner::time_for_exploring * (context_->seconds_run + sure_seconds));
    set_conditions();
    const std::size_t walked = planner_.forecast.items_walked();
    const std::optional<plan> chosen = planner_.choose(std::max(tuning::planner::least_gain, doubt()), passes);
    plan_seconds_ = tuning::planner::seconds_per_item * static_cast<double>(planner_.forecast.items_walked() - walked);
    pause_ = chosen ? 1 : std::min(2 * pause_, tuning::planner::longest_pause);
    since_plan_ = 0;
    context_->epoch_seconds = planner_.epoch_seconds();
    const bool has_moved = chosen && apply(*chosen, reason);
    prefetcher_->aim_at(planner_.later());
    forecast_end_ = planner_.move_seconds() + planner_.epoch_seconds();
    for (checked_trim& each : trims_) each.note_plan(has_moved);
    is_abrupt_ = has_trimmed_ = false;
    return has_moved;
  }

  bool apply(const plan& chosen, const char* reason) {
    bool has_moved = false;
    for (const task_cohort& cohort : context_->layout.cohorts) {
      const task_group* moved = nullptr;
      for (const std::size_t number : cohort.groups) {
        task_group& group = context_->layout.groups[number];
        if (moved == nullptr && group.shares != chosen.shares.shares[number]) moved = &group;
        group.shares = chosen.shares.shares[number];
        // A steal from one level would have rows cross links at the next, which its price cannot see.
        const bool is_closed = cohort.is_linked && context_->table().has_device_memory;
        // The forecast cannot see the gaps that a pipeline's stages leave, so any device may fill its own.
        const auto& thieves =
            context_->graph.is_unrolled() ? context_->layout.allowed_for(group) : chosen.sharers[number];
        group.open_to(is_closed ? std::vector<bool>(context_->devices()) : thieves);
      }
      if (moved == nullptr) continue;
      has_moved = true;
      // An epoch's plans are reported as one.
      std::erase_if(moves_, [&](const split_move& each) { return each.group->cohort == moved->cohort; });
      moves_.push_back({chosen.is_alone ? "one device is faster alone" : reason, moved});
    }
    if (!has_moved) return false;
    ++move_count_;
    return has_just_moved_ = true;
  }

  schedule_context* context_;
  const list_scheduler* unsplit_;
  prefetcher* prefetcher_;
  buffer_watch buffers_{*context_};
  cost_estimates estimates_{*context_};
  share_costs costs_{*context_, estimates_};
  planner planner_{*context_, estimates_, costs_};
  std::vector<checked_trim> trims_;  // By cohort.
  bool adapts_ = false;
  std::size_t epochs_ = 0;
  double forecast_end_ = 0;

  // Since the last plan.
  bool has_news_ = false;
  bool is_abrupt_ = false;
  bool has_trimmed_ = false;
  bool has_just_moved_ = false;
  double since_plan_ = 0;
  double plan_seconds_ = 0;  // What that cost the host.
  double pause_ = 1;

  std::vector<split_move> moves_;
  std::size_t move_count_ = 0;
  home_choice homes_;
};

}  // namespace yoke::detail

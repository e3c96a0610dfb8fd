#pragma once

#include <yoke/detail/schedule/epoch_state.hpp>
#include <yoke/detail/schedule/feedback_loop.hpp>
#include <yoke/detail/schedule/placement/trial_costs.hpp>
#include <yoke/detail/schedule/placement/trial_layout.hpp>
#include <yoke/detail/schedule/schedule_context.hpp>
#include <yoke/detail/tuning/placement.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <map>
#include <set>
#include <utility>
#include <vector>

namespace yoke::detail {

/// Keeps bulk data off the devices until a plan has seen the timings that decide where it belongs.
///
/// A task that has not been timed is on trial when it first opens: each device may issue only as many of its indices as
/// are cheap to move. While the devices' speeds are in doubt, those are neighbouring indices, and devices without a
/// share get some too. When a round of trials has been timed, the graph is planned again if they were a surprise.
class trials {
 public:
  trials(schedule_context& context, epoch_state& epoch, feedback_loop& feedback)
      : context_(&context), epoch_(&epoch), feedback_(&feedback), costs_(context, feedback), layout_(context, epoch) {
    if (!feedback.awaits_trials()) return;
    for (const std::size_t id : context.split_tasks) context.on_trial[id] = context.group(id).has_thieves;
    left_ = static_cast<std::size_t>(std::ranges::count(context.on_trial, true));
  }

  /// When the devices that have reported should wait no longer for the others. It is a little late, so that rounding
  /// cannot leave the clock short of the deadline.
  [[nodiscard]] double wake_at() const { return first_report_ + budget_ * (1 + tuning::trials::late_alarm); }

  /// Trials that an earlier epoch left unfinished start again.
  void begin_epoch() {
    under_way_.clear();
    tried_kinds_.clear();
    first_report_ = forever;
    plans_ = 0;
  }

  /// A batch has ended, and is no longer in flight.
  void note_batch(std::size_t id, std::size_t device, double now) {
    const auto found = under_way_.find(id);
    if (found == under_way_.end() || found->second.stages[device] != stage::running) return;
    if (is_busy(id, device) && !feedback_->estimates().is_reliable(id, device)) return;
    found->second.stages[device] = stage::reported;
    surprise_ = std::max(surprise_, feedback_->estimates().surprise(id, device));
    first_report_ = std::min(first_report_, now);
  }

  /// After everything that could be issued has been. Returns whether more may be now.
  bool review(double now) {
    if (left_ == 0) return false;
    bool has_begun = false;
    open_.assign(epoch_->lookahead().begin(), epoch_->lookahead().end());
    for (const std::size_t id : open_)
      has_begun = (context_->on_trial[id] && !under_way_.contains(id) && begin(id)) || has_begun;
    if (has_begun || under_way_.empty()) return has_begun;
    const bool is_idle = context_->table().commands.is_idle();
    if (!is_idle && (is_forever(first_report_) || (is_any_running() && now < first_report_ + budget_))) return false;
    end_round(is_idle, now);
    return true;
  }

 private:
  enum class stage : std::uint8_t { untried, running, reported, cleared };

  struct trial {
    std::vector<stage> stages;  // By device.
    std::size_t comparisons = 0;
    bool is_comparing = false;  // Most of its indices are nobody's.
  };

  [[nodiscard]] task_queue& queue_of(std::size_t id, std::size_t device) const {
    return epoch_->tasks[id].queues[device];
  }
  [[nodiscard]] bool knows_speed(std::size_t device) const { return feedback_->estimates().knows_speed(device); }

  [[nodiscard]] bool needs_trial(std::size_t id, std::size_t device) const {
    return !feedback_->estimates().is_timed(id) || !knows_speed(device);
  }

  [[nodiscard]] bool is_in_flight(std::size_t id, std::size_t device) const {
    return std::ranges::count(context_->device(device).in_flight, id, &batch::task) > 0;
  }

  [[nodiscard]] bool is_busy(std::size_t id, std::size_t device) const {
    const task_queue& queue = queue_of(id, device);
    return is_in_flight(id, device) || (!queue.ranges.empty() && queue.allowance >= context_->group(id).grain);
  }

  [[nodiscard]] bool is_any_running() const {
    for (const auto& [id, each] : under_way_) {
      for (std::size_t device = 0; device < each.stages.size(); ++device) {
        if (each.stages[device] == stage::running && is_in_flight(id, device)) return true;
      }
    }
    return false;
  }

  [[nodiscard]] bool wants_comparison(std::size_t id) const {
    std::size_t in_doubt = 0;
    for (std::size_t device = 0; device < context_->devices(); ++device)
      in_doubt += context_->layout.allowed[id][device] && !knows_speed(device) ? 1 : 0;
    return comparisons_ < tuning::trials::most_comparisons && (in_doubt > 0 || !feedback_->plans().has_plan());
  }

  /// False when it has to wait: a comparison needs the task's inputs, and the first plan only one task of each name.
  bool begin(std::size_t id) {
    const bool is_first_round = !feedback_->plans().has_plan();
    const auto is_unissued = [&](const range_edge& edge) { return epoch_->tasks[edge.earlier].unissued > 0; };
    const bool compares = wants_comparison(id) && !tried_kinds_.contains(feedback_->estimates().kind_of(id));
    if ((compares || is_first_round) && std::ranges::any_of(context_->graph.tasks[id].follows, is_unissued))
      return false;
    if (is_first_round && !tried_kinds_.insert(feedback_->estimates().kind_of(id)).second) return false;
    tried_kinds_.insert(feedback_->estimates().kind_of(id));
    budget_ = costs_.budget();
    trial& own = under_way_[id] = {std::vector<stage>(context_->devices())};
    if (compares && compare(id, own)) return true;
    if (is_first_round && under_way_.size() > 1 && is_costly(id)) return true;
    if (!advance(id, own, false)) under_way_.erase(id);
    return true;
  }

  /// It reads something whole, so that even its least trial is.
  [[nodiscard]] bool is_costly(std::size_t id) const {
    return least_cost(id) > tuning::trials::least_trial_overrun * budget_;
  }

  [[nodiscard]] double least_cost(std::size_t id) const {
    const range indices = layout_.first_free(id);
    double least = forever;
    for (std::size_t device = 0; device < context_->devices(); ++device) {
      if (context_->layout.allowed[id][device] && context_->device(device).has_memory())
        least = std::min(least, costs_.least(id, device, indices));
    }
    return least;
  }

  /// The most that a device's least trial may cost. When there is no cheap way to a first plan, that is what the
  /// graph's inputs will take in any case.
  [[nodiscard]] double cost_limit() const {
    const auto is_cheap = [&](std::size_t id) {
      return context_->on_trial[id] && context_->graph.tasks[id].follows.empty() && !is_costly(id);
    };
    const double usual = tuning::trials::least_trial_overrun * budget_;
    return feedback_->plans().has_plan() || std::ranges::any_of(epoch_->lookahead(), is_cheap)
               ? usual
               : std::max(usual, costs_.input_seconds());
  }

  /// Indices may differ in cost, so devices are compared on neighbouring ones. False when fewer than two can take part.
  bool compare(std::size_t id, trial& own) {
    if (own.comparisons == tuning::trials::compared_parts.size()) return false;
    const range indices = layout_.first_free(id);
    const std::size_t grain = context_->group(id).grain;
    const double part =
        tuning::trials::compared_parts[own.comparisons] / static_cast<double>(context_->table().listed());
    const std::size_t most =
        round_up(std::max(static_cast<std::size_t>(part * static_cast<double>(context_->job(id).size)),
                          tuning::trials::fewest_grains * grain),
                 grain);
    if (2 * most * context_->table().listed() > indices.size()) return false;
    if (own.comparisons > 0) budget_ = tuning::trials::budget_in_doubt * costs_.budget();
    // The first comparison is small in any case, and a smaller one would show no rates to anchor the cost map.
    const std::size_t others = own.comparisons > 0 ? context_->table().listed() - 1 : 0;
    const range first{indices.begin, indices.begin + most};
    const double limit = cost_limit();
    std::vector<std::size_t> counts(context_->devices());
    for (std::size_t device = 0; device < counts.size(); ++device) {
      const bool takes_part =
          context_->layout.allowed[id][device] && (!knows_speed(device) || !context_->group(id).shares[device].empty());
      const bool is_free = !is_busy(id, device) && context_->device(device).backlog <= budget_;
      if (takes_part && is_free && costs_.least(id, device, first) <= limit)
        counts[device] = costs_.affordable_count(id, device, first, budget_, others);
    }
    if (counts.size() - static_cast<std::size_t>(std::ranges::count(counts, 0)) < 2) return false;
    layout_.set_side_by_side(id, counts);
    for (std::size_t device = 0; device < counts.size(); ++device) {
      if (counts[device] == 0) continue;
      queue_of(id, device).allowance = counts[device];
      own.stages[device] = stage::running;
    }
    ++own.comparisons;
    ++comparisons_;
    return own.is_comparing = true;
  }

  /// By device: whether it waits for the first plan, because its least trial is costly and another device's is not.
  [[nodiscard]] std::vector<bool> deferred_devices(std::size_t id) const {
    std::vector<bool> found(context_->devices());
    if (feedback_->plans().has_plan()) return found;
    const double limit = cost_limit();
    bool is_any_cheap = false;
    for (std::size_t device = 0; device < found.size(); ++device) {
      const task_queue& queue = queue_of(id, device);
      if (queue.ranges.empty() || !needs_trial(id, device)) continue;
      found[device] = costs_.least(id, device, queue.ranges.front().indices) > limit;
      is_any_cheap = is_any_cheap || !found[device];
    }
    return is_any_cheap ? found : std::vector<bool>(found.size());
  }

  /// Lets each device go on with its share: on trial, or freely. Returns whether the task is still on trial.
  bool advance(std::size_t id, trial& own, bool is_idle) {
    const std::vector<bool> is_deferred = deferred_devices(id);
    for (std::size_t device = 0; device < own.stages.size(); ++device) {
      task_queue& queue = queue_of(id, device);
      stage& at = own.stages[device];
      if (at == stage::running && !is_idle && is_busy(id, device)) continue;
      // The next plan may give it a share.
      if (at == stage::untried && (queue.ranges.empty() || is_deferred[device])) continue;
      const bool is_tried = at == stage::untried && needs_trial(id, device);
      at = is_tried ? stage::running : stage::cleared;
      const auto size_of = [](const pending_range& each) { return each.indices.size(); };
      queue.allowance =
          is_tried ? costs_.affordable_count(id, device, std::ranges::max(queue.ranges, {}, size_of).indices, budget_)
                   : SIZE_MAX;
    }
    if (std::ranges::count(own.stages, stage::running) > 0) return true;
    context_->on_trial[id] = false;
    --left_;
    return false;
  }

  /// Where a device has reported and its timings were too short to tell.
  bool compare_again() {
    bool has_begun = false;
    for (auto& [id, own] : under_way_) {
      bool is_in_doubt = false;
      for (std::size_t device = 0; device < own.stages.size(); ++device) {
        is_in_doubt = is_in_doubt || (own.stages[device] == stage::reported && !knows_speed(device) &&
                                      !feedback_->estimates().is_reliable(id, device));
      }
      has_begun = (own.is_comparing && is_in_doubt && wants_comparison(id) && compare(id, own)) || has_begun;
    }
    return has_begun;
  }

  void end_round(bool is_idle, double now) {
    first_report_ = forever;
    if (compare_again()) return;
    const bool is_first = !feedback_->plans().has_plan();
    bool reshares = is_first;
    for (auto& [id, own] : under_way_) {
      reshares = std::exchange(own.is_comparing, false) || reshares;
      for (std::size_t device = 0; device < own.stages.size(); ++device)
        reshares = (own.stages[device] == stage::reported && layout_.end_trial(id, device)) || reshares;
    }
    if (is_first || (surprise_ > tuning::planner::surprise * context_->epoch_seconds &&
                     plans_ < tuning::planner::most_plans_in_an_epoch)) {
      if (feedback_->replan_during(*epoch_, now) || is_first) {
        feedback_->assign_homes();
        reshares = true;
      }
      ++plans_;
      surprise_ = 0;
      budget_ = costs_.budget();
    }
    if (reshares) layout_.follow_shares();
    for (auto each = under_way_.begin(); each != under_way_.end();)
      each = advance(each->first, each->second, is_idle) ? std::next(each) : under_way_.erase(each);
  }

  schedule_context* context_;
  epoch_state* epoch_;
  feedback_loop* feedback_;
  trial_costs costs_;
  trial_layout layout_;
  std::map<std::size_t, trial> under_way_;  // By task.
  std::set<std::size_t> tried_kinds_;
  std::vector<std::size_t> open_;  // Kept for its capacity.
  std::size_t left_ = 0;           // Tasks whose trials have not ended.
  std::size_t comparisons_ = 0;
  std::size_t plans_ = 0;  // In this epoch.
  double surprise_ = 0;    // Since the last, in seconds of an epoch.
  double first_report_ = forever;
  double budget_ = 0;  // For a trial's copies, and for waiting on them.
};

}  // namespace yoke::detail

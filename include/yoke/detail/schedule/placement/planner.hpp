#pragma once

#include <yoke/detail/control/horizon.hpp>
#include <yoke/detail/schedule/placement/placement_search.hpp>
#include <yoke/detail/schedule/run_info.hpp>
#include <yoke/detail/tuning/placement.hpp>
#include <yoke/device_report.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

namespace yoke::detail {

/// A placement to move to.
struct plan {
  placement shares;
  std::vector<std::vector<bool>> sharers;  ///< By group: the devices that may steal from it.
  bool is_alone = false;
};

/// Chooses the placement by the forecast, and decides whether moving there pays. It takes each plan to be applied.
///
/// A move that the sure epochs repay is simply made. One that only the expected epochs repay is a risk, and is paid for
/// from a credit: a small part of the time so far, and the lead over the best device alone. So a long run gets there
/// step by step, and a short one has lost little.
class planner {
 public:
  forecast_errors errors;
  epoch_forecast forecast;

  planner(const schedule_context& context, const cost_estimates& estimates, const share_costs& costs)
      : forecast(context, estimates, costs), context_(&context), costs_(&costs), left_out_(context.devices()) {}

  [[nodiscard]] bool has_plan() const { return present_.has_value(); }
  /// These are zero before the first plan.
  [[nodiscard]] double epoch_seconds() const { return times_.steady; }
  [[nodiscard]] const single_device_forecast& alone() const { return alone_; }
  /// A faster placement is known, but moving there has not paid so far.
  [[nodiscard]] bool has_goal() const { return has_goal_; }
  /// How far the latest epochs were from the forecast.
  [[nodiscard]] double unforeseen_seconds() const {
    return std::abs(errors.measured(forecast.given.is_replayed).value_or(times_.steady) - times_.steady);
  }
  /// Why the placement gives a device nothing.
  [[nodiscard]] idle_reason left_out(std::size_t device) const { return left_out_[device]; }

  void count_epochs(std::size_t count, double seconds) {
    credit_ += tuning::planner::time_at_risk * seconds +
               static_cast<double>(count) * std::max(saving_, has_goal_ ? alone_.seconds - times_.steady : 0);
    if (has_goal_) goal_epochs_ += static_cast<double>(count);
  }

  /// The models have settled, so a later imbalance may be a passing one.
  void end_learning() { is_learning_ = false; }

  /// Nothing when the placement should stay. `band` is the least relative gain to believe, and `passes` replaces the
  /// graph's horizon for a loop.
  std::optional<plan> choose(double band, std::optional<epochs_ahead> passes = std::nullopt) {
    forecast.read_memories();
    learn_errors();
    placement_search search(*context_, *costs_, forecast, errors);
    const candidate* const present = present_ ? &search.add(*present_, present_shares()) : nullptr;
    const epochs_ahead ahead = limited(passes.value_or(
        context_->learnt().future.ahead(present != nullptr ? present->times.steady : search.seconds_alone())));
    const candidate& single =
        search.add_single_devices(std::min(ahead.expected, tuning::horizon::most_times_sure * ahead.sure));
    search.add_shared(ahead.expected);

    const candidate& reference = present != nullptr && !is_provisional() ? *present : single;
    const double credit =
        std::max(&reference == &single ? 0 : credit_, tuning::planner::time_at_risk * reference.times.over(ahead.sure));
    const auto risk = [&](const candidate& each) {
      return each.times.over(ahead.sure) - reference.times.over(ahead.sure);
    };
    const auto is_affordable = [&](const candidate& each) { return risk(each) <= credit; };
    const candidate& goal =
        *std::ranges::min_element(search.found(), {}, [](const candidate& each) { return each.times.steady; });
    const candidate* best = &best_of(search, ahead, is_affordable);
    const auto is_further = [&, so_far = best->times.steady](const candidate& each) {
      return each.times.steady <= so_far && is_affordable(each);
    };
    if (goal.times.steady < (1 - band) * best->times.steady) {
      search.add_steps(goal, ahead.expected, is_further);
      best = &best_of(search, ahead, is_further);
    }
    if (present != nullptr && present->times.over(ahead.expected) - best->times.over(ahead.expected) <= 0)
      best = present;
    if (present != nullptr && best->times.steady > (1 - band) * present->times.steady &&
        best->times.move >= present->times.move * (1 - band))
      best = present;
    if (&reference == &single) credit_ = std::max(-risk(*best), 0.0);
    if (best != present && risk(*best) > 0) {
      credit_ = credit - risk(*best);
      saving_ += std::max(reference.times.steady - best->times.steady, 0.0);
    }
    note_outcome(search, *best, goal, band, ahead);
    if (best == present) return std::nullopt;
    return adopt(search, *best);
  }

 private:
  /// Within the first epoch, what has been placed so far is no more to be kept than anything else.
  [[nodiscard]] bool is_provisional() const { return !forecast.given.is_issued.empty(); }

  [[nodiscard]] placement present_shares() const {
    placement shares;
    for (const task_group& group : context_->layout.groups) shares.shares.push_back(group.shares);
    return shares;
  }

  void learn_errors() {
    const bool is_replayed = forecast.given.is_replayed;
    errors.forget_old(context_->seconds_run);
    if (present_ && errors.measured(is_replayed))
      errors.learn(*present_, forecast.of(present_shares()), last_move_, is_replayed, context_->seconds_run);
  }

  [[nodiscard]] epochs_ahead limited(epochs_ahead ahead) const {
    if (is_learning_ || is_first_goal_) return ahead;
    const double lasts = tuning::planner::persistence * (goal_epochs_ + 1);
    return {std::min(ahead.sure, lasts), std::min(ahead.expected, lasts)};
  }

  template <class IsAffordable>
  static const candidate& best_of(const placement_search& search, epochs_ahead ahead, IsAffordable is_affordable) {
    const auto score = [&](const candidate& each) {
      const bool is_all =
          std::ranges::count(each.chosen.devices, true) > 1 && std::ranges::count(each.chosen.kept, true) == 0;
      const auto devices = static_cast<double>(std::ranges::count(each.chosen.devices, true));
      const double bonus =
          is_all ? tuning::search_for_placement::tie * devices / static_cast<double>(each.chosen.devices.size()) : 0;
      return is_affordable(each) ? each.times.over(ahead.expected) * (1 - bonus) : forever;
    };
    return *std::ranges::min_element(search.found(), {}, score);
  }

  void note_outcome(const placement_search& search, const candidate& best, const candidate& goal, double band,
                    epochs_ahead ahead) {
    times_ = best.times;
    has_goal_ = goal.times.steady < (1 - band) * best.times.steady;
    if (!has_goal_) {
      goal_epochs_ = 0;
      is_first_goal_ = is_learning_;
    }
    // Savings pay for the next steps of the same move, and for nothing else.
    if (goal.times.over(ahead.expected) >= best.times.over(ahead.expected) && &best == &search.found().front()) {
      saving_ = 0;
      credit_ = std::min(credit_, tuning::planner::time_at_risk * context_->seconds_run);
    }
    alone_ = {};
    for (const candidate& each : search.found()) {
      if (each.times.waits == 0 && (alone_.seconds == 0 || each.times.steady < alone_.seconds))
        alone_ = {each.chosen.lead, each.times.steady};
    }
    for (std::size_t device = 0; device < left_out_.size(); ++device)
      left_out_[device] = reason_to_leave_out(search, best, device);
  }

  /// From the fastest candidate that gives the device something.
  static idle_reason reason_to_leave_out(const placement_search& search, const candidate& best, std::size_t device) {
    const auto has_share = [&](const candidate& each) {
      return std::ranges::any_of(each.shares.shares, [&](const split& shares) { return !shares[device].empty(); });
    };
    if (has_share(best)) return idle_reason::none;
    const candidate& with = *std::ranges::min_element(search.found(), {}, [&](const candidate& each) {
      return has_share(each) ? each.times.steady - each.error : forever;
    });
    if (!has_share(with)) return idle_reason::no_gain;
    if (with.times.steady < best.times.steady) return idle_reason::costly_move;
    if (with.times.steady - with.error < best.times.steady - best.error) return idle_reason::measured_slower;
    return with.times.steady - with.times.exchange < best.times.steady ? idle_reason::costly_exchange
                                                                       : idle_reason::faster_alone;
  }

  plan adopt(const placement_search& search, const candidate& best) {
    present_ = best.chosen;
    last_move_ = best.times.move;
    errors.drop_samples();
    plan made{best.shares, {}, best.times.waits == 0};
    for (std::size_t group = 0; group < best.shares.shares.size(); ++group)
      made.sharers.push_back(search.solver().sharers(best.chosen, group));
    return made;
  }

  const schedule_context* context_;
  const share_costs* costs_;
  std::optional<arrangement> present_;
  epoch_times times_;
  single_device_forecast alone_;
  std::vector<idle_reason> left_out_;
  double last_move_ = 0;
  double credit_ = 0;  // In seconds.
  double saving_ = 0;  // In each epoch, from the moves that were risks.
  double goal_epochs_ = 0;
  bool has_goal_ = false;
  bool is_first_goal_ = true;  // It has been there since the first timings, and so is no passing imbalance.
  bool is_learning_ = true;
};

}  // namespace yoke::detail

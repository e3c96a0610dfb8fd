#pragma once

#include <yoke/detail/control/horizon.hpp>
#include <yoke/detail/schedule/placement/deferred_moves.hpp>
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
/// step by step, and a short one has lost little. Where idle devices can prefetch their rows, a move may wait for that.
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
  /// What the latest plan adds to its first epoch.
  [[nodiscard]] double move_seconds() const { return times_.move; }
  /// The placement to prefetch for, or null.
  [[nodiscard]] const placement* later() const { return later_ ? &later_->shares : nullptr; }
  /// How far the latest epochs were from the forecast.
  [[nodiscard]] double unforeseen_seconds() const {
    return std::abs(errors.measured(forecast.given.is_replayed).value_or(times_.steady) - times_.steady);
  }
  /// Why the placement gives a device nothing.
  [[nodiscard]] idle_reason left_out(std::size_t device) const { return left_out_[device]; }

  void count_epochs(std::size_t count, double seconds) {
    credit_ += tuning::planner::time_at_risk * seconds;
    if (!has_goal_) return;
    credit_ += static_cast<double>(count) * std::max(alone_.seconds - times_.steady, 0.0);
    goal_epochs_ += static_cast<double>(count);
  }

  /// The models have settled, so a later imbalance may be a passing one.
  void end_learning() { is_learning_ = false; }

  /// The detector has confirmed a large change of speed, which is taken to last.
  void note_shift() { is_first_goal_ = true; }

  /// Nothing when the placement should stay. `band` is the least relative gain to believe, and `passes` replaces the
  /// graph's horizon for a loop.
  std::optional<plan> choose(double band, std::optional<epochs_ahead> passes = std::nullopt) {
    forecast.read_memories();
    learn_errors();
    placement_search search(*context_, *costs_, forecast, errors);
    const candidate* const present = present_ ? &search.add(*present_, context_->present_shares()) : nullptr;
    const double epoch = present != nullptr ? present->times.steady : search.seconds_alone();
    const epochs_ahead ahead = limited(passes.value_or(context_->learnt().future.ahead(epoch)));
    const candidate& single =
        search.add_single_devices(std::min(ahead.expected, tuning::horizon::most_times_sure * ahead.sure));
    const bool is_thorough = add_shared(search, epoch, ahead);
    if (later_) search.add(later_->chosen, later_->shares);  // Other borders would waste some of what has arrived.

    // Within the first epoch, what has been placed so far is no more to be kept than anything else.
    const bool starts_afresh = present == nullptr || !forecast.given.is_issued.empty();
    const candidate& reference = starts_afresh ? single : *present;
    const double credit =
        std::max(starts_afresh ? 0 : credit_, tuning::planner::time_at_risk * reference.times.over(ahead.sure));
    const candidate& goal =
        *std::ranges::min_element(search.found(), {}, [](const candidate& each) { return each.times.steady; });
    const move_limits allowed{ahead, reference.times.over(ahead.sure) + credit, band};
    const candidate* best = &best_within(search, goal, allowed);
    if (present != nullptr && !is_worth_moving(*present, *best, ahead, band)) best = present;
    const deferred_move taken = deferred_moves(*context_, *costs_, search.found(), allowed).best(*best, present);
    best = taken.first;
    later_ = taken.later != nullptr ? std::optional(*taken.later) : std::nullopt;

    const double risk = taken.over(ahead.sure) - reference.times.over(ahead.sure);
    // A lead that is yet to come may be spent only if the caller has promised its epochs.
    if (starts_afresh) credit_ = context_->learnt().future.is_known() ? std::max(-risk, 0.0) : 0;
    if (!starts_afresh && risk > 0) credit_ = credit - risk;
    note_goal(*best, goal, band,
              best == present && goal.times.over(ahead.expected) >= best->times.over(ahead.expected));
    note_outcome(search, *best, is_thorough);
    return best == present ? std::nullopt : std::optional(adopt(search, *best));
  }

 private:
  void learn_errors() {
    const bool is_replayed = forecast.given.is_replayed;
    errors.forget_old(context_->seconds_run);
    // An error that every sample has shown has already lasted that long.
    if (unforeseen_seconds() > tuning::planner::surprise * times_.steady)
      goal_epochs_ = std::max(goal_epochs_, static_cast<double>(errors.passes()));
    if (!present_ || !errors.measured(is_replayed)) return;
    const epoch_times expected = forecast.of(context_->present_shares()).times;
    errors.learn(*present_, expected, last_move_, is_replayed, context_->seconds_run);
  }

  [[nodiscard]] epochs_ahead limited(epochs_ahead ahead) const {
    if (is_learning_ || is_first_goal_) return ahead;
    const double lasts = tuning::planner::persistence * (goal_epochs_ + 1);
    return {std::min(ahead.sure, lasts), std::min(ahead.expected, lasts)};
  }

  /// Searching all arrangements is costly, so mostly only the borders are found again. Returns whether it did search.
  bool add_shared(placement_search& search, double epoch, epochs_ahead ahead) {
    const auto known_speeds = std::ranges::count_if(context_->table().devices,
                                                    [](const device_state& each) { return each.speed_weight > 0; });
    const bool has_changed =
        std::abs(std::log(std::max(epoch, 1e-12) / searched_.epoch)) > tuning::planner::change_to_search ||
        known_speeds != searched_.known_speeds;
    if (present_ && !has_changed && context_->seconds_run < searched_.next_at) {
      search.try_out(*present_);
      search.try_out(fastest_);
      return false;
    }
    const std::size_t walked = forecast.items_walked();
    search.add_shared(ahead.expected);
    if (present_) search.try_out(*present_);
    const double cost = tuning::planner::seconds_per_item * static_cast<double>(forecast.items_walked() - walked);
    searched_ = {std::max(epoch, 1e-12), known_speeds,
                 context_->seconds_run + cost / tuning::planner::time_for_planning};
    return true;
  }

  template <class Suits>
  static const candidate& best_of(const placement_search& search, double epochs, Suits suits) {
    const auto score = [&](const candidate& each) {
      const auto devices = static_cast<double>(std::ranges::count(each.chosen.devices, true));
      const bool shares_all = devices > 1 && std::ranges::count(each.chosen.kept, true) == 0;
      const double bonus =
          shares_all ? tuning::search_for_placement::tie * devices / static_cast<double>(each.chosen.devices.size())
                     : 0;
      return suits(each) ? each.times.over(epochs) * (1 - bonus) : forever;
    };
    return *std::ranges::min_element(search.found(), {}, score);
  }

  /// If that falls short of the goal, a step from there towards it may be better still.
  static const candidate& best_within(placement_search& search, const candidate& goal, const move_limits& allowed) {
    const auto is_affordable = [&](const candidate& each) { return allowed.admit(each.times); };
    const candidate& whole = best_of(search, allowed.ahead.expected, is_affordable);
    if (goal.times.steady >= (1 - allowed.band) * whole.times.steady) return whole;
    const auto is_further = [&](const candidate& each) {
      return each.times.steady <= whole.times.steady && is_affordable(each);
    };
    search.add_steps(goal, whole.times.steady, allowed);
    return best_of(search, allowed.ahead.expected, is_further);
  }

  /// It has to save a believable part of each epoch, or of a move that is under way.
  static bool is_worth_moving(const candidate& from, const candidate& to, epochs_ahead ahead, double band) {
    return to.times.over(ahead.expected) < from.times.over(ahead.expected) &&
           (to.times.steady <= (1 - band) * from.times.steady || to.times.move < (1 - band) * from.times.move);
  }

  void note_goal(const candidate& best, const candidate& goal, double band, bool is_at_rest) {
    fastest_ = goal.chosen;
    has_goal_ = goal.times.steady < (1 - band) * best.times.steady;
    if (!has_goal_) goal_epochs_ = 0;
    // A gain that is not yet believable may become so, and is then no newer for that.
    if (goal.times.steady >= (1 - tuning::planner::least_gain) * best.times.steady) is_first_goal_ = is_learning_;
    // A lead pays for the next steps of a move, and is not saved up for another.
    if (is_at_rest) credit_ = std::min(credit_, tuning::planner::time_at_risk * context_->seconds_run);
  }

  void note_outcome(const placement_search& search, const candidate& best, bool is_thorough) {
    times_ = best.times;
    alone_ = {};
    for (const candidate& each : search.found()) {
      const bool is_alone = std::ranges::count(each.chosen.devices, true) == 1;
      if (is_alone && (alone_.seconds == 0 || each.times.steady < alone_.seconds))
        alone_ = {each.chosen.lead, each.times.steady};
    }
    for (std::size_t device = 0; device < left_out_.size(); ++device) {
      const idle_reason found = reason_to_leave_out(search, best, device);
      if (is_thorough || found != idle_reason::no_gain || left_out_[device] == idle_reason::none)
        left_out_[device] = found;
    }
  }

  /// From the fastest candidate that gives the device something.
  static idle_reason reason_to_leave_out(const placement_search& search, const candidate& best, std::size_t device) {
    const auto has_share = [&](const candidate& each) { return each.shares.uses(device); };
    if (has_share(best)) return idle_reason::none;
    const candidate& with = *std::ranges::min_element(search.found(), {}, [&](const candidate& each) {
      return has_share(each) ? each.forecast.times.steady : forever;
    });
    if (!has_share(with)) return idle_reason::no_gain;
    if (with.times.steady < best.times.steady) return idle_reason::costly_move;
    if (with.forecast.times.steady < best.forecast.times.steady) return idle_reason::measured_slower;
    // A row that crosses the host takes two links in turn.
    return with.times.steady - 2 * with.times.exchange < best.times.steady ? idle_reason::costly_exchange
                                                                           : idle_reason::short_tasks;
  }

  plan adopt(const placement_search& search, const candidate& best) {
    present_ = best.chosen;
    last_move_ = best.times.move;
    errors.note_move();
    plan made{best.shares, {}, best.times.waits == 0};
    for (std::size_t group = 0; group < best.shares.shares.size(); ++group)
      made.sharers.push_back(search.solver().sharers(best.chosen, group));
    return made;
  }

  const schedule_context* context_;
  const share_costs* costs_;
  std::optional<arrangement> present_;
  std::optional<candidate> later_;
  epoch_times times_;
  single_device_forecast alone_;
  std::vector<idle_reason> left_out_;
  double last_move_ = 0;
  double credit_ = 0;    // In seconds.
  arrangement fastest_;  // By the last plan, however small its gain.
  bool has_goal_ = false;
  double goal_epochs_ = 0;
  bool is_first_goal_ = true;  // It dates from the first timings, or from a shift, and so is no passing imbalance.
  bool is_learning_ = true;
  struct {
    double epoch = 1;
    std::ptrdiff_t known_speeds = 0;
    double next_at = 0;  // In the seconds that the graph has run.
  } searched_;           // As of the last search of all arrangements.
};

}  // namespace yoke::detail

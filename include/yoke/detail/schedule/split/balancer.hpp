#pragma once

#include <yoke/detail/control/imbalance_trim.hpp>
#include <yoke/detail/control/joint_split.hpp>
#include <yoke/detail/control/solo_guard.hpp>
#include <yoke/detail/control/split.hpp>
#include <yoke/detail/schedule/epoch_state.hpp>
#include <yoke/detail/schedule/schedule_context.hpp>
#include <yoke/detail/schedule/split/share_costs.hpp>
#include <yoke/detail/tuning/balancing.hpp>

#include <algorithm>
#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

namespace yoke::detail {

/// New shares for a cohort.
struct split_choice {
  std::vector<split> splits;  ///< One for each of its groups.
  const char* reason = nullptr;
  bool solo = false;  ///< They give everything to one device, and the others should keep out.
};

/// The feedback loop of one cohort. It proposes shares on events, and only when the move pays. Its own state is that of
/// its controllers; it takes each proposal to be applied.
class balancer {
 public:
  balancer(const schedule_context& context, const share_costs& costs, std::size_t cohort)
      : context_(&context), costs_(&costs), cohort_(&context.layout.cohorts[cohort]), trim_(context.devices()) {}

  /// Before the first epoch, when an earlier graph or a profile has left models.
  std::optional<split_choice> from_models() {
    if (!adapts() || !has_rates()) return std::nullopt;
    return propose(best_splits(), "earlier timings");
  }

  /// `horizon` is the number of epochs over which a move may pay.
  std::optional<split_choice> retune(const cohort_epoch& last, double horizon) {
    if (!adapts() || last.seconds == 0 || !has_rates()) return std::nullopt;
    epochs_seen_ = static_cast<long>(last.epochs);
    const bool settled = !std::exchange(has_just_moved_, false) && !last.abrupt;
    const char* const reason = last.abrupt ? "a speed has changed" : "the timings show a faster split";
    if (last.abrupt) {
      trim_.reset();
      wait_ = pause_ = 0;
      if (!solo()) guard_.restart_window();
    }
    if (settled && last.is_typical && guard_.observe(last.seconds, seconds_alone(last.seconds, horizon), last.epochs)) {
      if (!solo()) return propose(best_splits(), "sharing gets another try");
      guard_.note_move(move_seconds(solo_splits()));
      return propose(solo_splits(), "one device is faster alone");
    }
    if (solo()) return last.abrupt ? std::optional(propose(solo_splits(), reason)) : std::nullopt;
    if (settled && context_->rules().trim_by_pid && cohort_->one_stage) return trim_and_move(last, horizon, reason);
    return move_if_it_pays(last.abrupt, horizon, reason);
  }

 private:
  [[nodiscard]] bool solo() const { return guard_.solo(); }

  /// A step of the PID that moves nothing is taken back, or it would wind up.
  std::optional<split_choice> trim_and_move(const cohort_epoch& last, double horizon, const char* reason) {
    const imbalance_trim before = trim_;
    const std::vector<split> present = present_splits();
    std::vector<double> predicted(context_->devices());
    for (std::size_t device = 0; device < predicted.size(); ++device) predicted[device] = load(present, device);
    const bool stepped = trim_.observe(last.finish, mean_of(&change_detector::noise), predicted);
    auto choice = move_if_it_pays(stepped, horizon, stepped ? "devices keep finishing at different times" : reason);
    if (stepped && !has_just_moved_) trim_.restore(before);
    return choice;
  }

  std::optional<split_choice> move_if_it_pays(bool event, double horizon, const char* reason) {
    // A gain that the models' own uncertainty could explain is no reason to move.
    const double doubtful_gain = tuning::balancer::uncertainty_margin * mean_of(&change_detector::uncertainty);
    const double band = fitted_ ? std::max(tuning::balancer::least_gain, doubtful_gain) : 0;
    const std::vector<split> present = present_splits();
    uneven_epochs_ = looks_uneven(present, band) ? uneven_epochs_ + static_cast<double>(epochs_seen_) : 0;
    if (uneven_epochs_ == 0) return std::nullopt;
    if (!event) wait_ -= epochs_seen_;
    if (!event && wait_ >= 0) return std::nullopt;

    std::vector<split> proposed = best_splits();
    const double before = makespan(present);
    const double gain = before - makespan(proposed);
    const double trusted_epochs = tuning::balancer::persistence * (uneven_epochs_ + 1);
    const double lasts = std::exchange(fitted_, true) ? std::min(horizon, trusted_epochs) : horizon;
    if (gain > band * before && gain * lasts > move_seconds(proposed)) return propose(std::move(proposed), reason);
    if (gain <= band * before) uneven_epochs_ = 0;
    wait_ = pause_ = std::min(2 * pause_ + 1, tuning::balancer::longest_pause);
    return std::nullopt;
  }

  split_choice propose(std::vector<split> splits, const char* reason) {
    has_just_moved_ = splits != present_splits();
    trim_.forget_errors();
    pause_ = wait_ = 0;
    uneven_epochs_ = 0;
    return {std::move(splits), reason, solo()};
  }

  [[nodiscard]] const task_group& group(std::size_t id) const { return context_->layout.groups[id]; }
  [[nodiscard]] const task_group& first_group() const { return group(cohort_->groups.front()); }

  [[nodiscard]] bool adapts() const {
    return context_->rules().retune && !context_->rules().shared_queue && first_group().pinned.empty() &&
           context_->table().listed() > 1;
  }

  /// Of the tasks that the last epoch did not skip.
  template <class Visit>
  void for_each_model(Visit visit) const {
    for (const std::size_t id : cohort_->groups) {
      for (const std::size_t member : group(id).tasks) {
        if (context_->records[member].passes > 0) visit(context_->model(member));
      }
    }
  }

  [[nodiscard]] bool has_rates() const {
    bool all = true;
    for_each_model([&](const task_model& model) { all = all && model.rate(context_->table(), 0) > 0; });
    return all;
  }

  [[nodiscard]] std::vector<split> present_splits() const {
    std::vector<split> splits;
    splits.reserve(cohort_->groups.size());
    for (const std::size_t id : cohort_->groups) splits.push_back(group(id).shares);
    return splits;
  }

  [[nodiscard]] double load(const std::vector<split>& splits, std::size_t device) const {
    double seconds = 0;
    for (std::size_t i = 0; i < splits.size(); ++i)
      seconds += costs_->epoch_seconds(group(cohort_->groups[i]), device, splits[i][device]);
    return seconds / trim_.factor(device);
  }

  [[nodiscard]] double makespan(const std::vector<split>& splits) const {
    double longest = 0;
    for (std::size_t device = 0; device < context_->devices(); ++device)
      longest = std::max(longest, load(splits, device));
    return longest;
  }

  [[nodiscard]] bool looks_uneven(const std::vector<split>& splits, double band) const {
    double longest = 0;
    double shortest = forever;
    for (std::size_t device = 0; device < context_->table().listed(); ++device) {
      const double seconds = load(splits, device);
      longest = std::max(longest, seconds);
      shortest = std::min(shortest, seconds);
    }
    return shortest < longest * (1 - band);
  }

  [[nodiscard]] double mean_of(double (change_detector::*measure)() const) const {
    double total = 0;
    double count = 0;
    for_each_model([&](const task_model& model) {
      for (const task_cost& cost : model.on) {
        total += cost.rate.known() ? (cost.rate.*measure)() : 0;
        count += cost.rate.known() ? 1 : 0;
      }
    });
    return total / std::max(count, 1.0);
  }

  [[nodiscard]] cost_matrix whole_seconds() const {
    cost_matrix seconds;
    for (const std::size_t id : cohort_->groups) {
      std::vector<double>& row = seconds.emplace_back(context_->devices());
      for (std::size_t device = 0; device < row.size(); ++device)
        row[device] = costs_->epoch_seconds(group(id), device, {0, group(id).size});
    }
    return seconds;
  }

  [[nodiscard]] std::vector<split> best_splits() const {
    const cost_matrix allowance = cohort_->groups.size() > 1
                                      ? joint_split(whole_seconds())
                                      : cost_matrix{std::vector<double>(context_->devices(), 1.0)};
    std::vector<split> splits;
    for (std::size_t i = 0; i < cohort_->groups.size(); ++i) {
      const task_group& tasks = group(cohort_->groups[i]);
      const split shares =
          fastest_split(tasks.size, tasks.grain, context_->devices(), [&](std::size_t device, range share) {
            return costs_->epoch_seconds(tasks, device, share) /
                   (std::max(allowance[i][device], tuning::balancer::least_allowance) * trim_.factor(device));
          });
      splits.push_back(shares.empty() ? tasks.shares : shares);
    }
    return splits;
  }

  [[nodiscard]] std::pair<std::size_t, double> fastest_alone() const {
    std::pair<std::size_t, double> best{0, forever};
    for (std::size_t device = 0; device < context_->table().listed(); ++device) {
      double seconds = 0;
      bool has_everything = true;
      for (const std::size_t id : cohort_->groups) {
        seconds += costs_->epoch_seconds(group(id), device, {0, group(id).size});
        has_everything = has_everything && group(id).shares[device].size() == group(id).size;
      }
      if (has_everything && !solo()) return {device, forever};  // There is nothing to gain.
      if (seconds < best.second) best = {device, seconds};
    }
    return best;
  }

  /// With the cost of moving everything there, spread over the epochs to come.
  [[nodiscard]] double seconds_alone(double measured, double horizon) const {
    const double seconds = fastest_alone().second;
    return solo() || seconds >= measured ? seconds : seconds + move_seconds(solo_splits()) / horizon;
  }

  [[nodiscard]] std::vector<split> solo_splits() const {
    std::vector<double> weights(context_->devices());
    weights[fastest_alone().first] = 1;
    std::vector<split> splits;
    splits.reserve(cohort_->groups.size());
    for (const std::size_t id : cohort_->groups)
      splits.push_back(split_by_weight(group(id).size, group(id).grain, weights));
    return splits;
  }

  /// Copies overlap work, so only what sticks out counts.
  [[nodiscard]] double move_seconds(const std::vector<split>& splits) const {
    double longest = 0;
    for (std::size_t device = 0; device < context_->devices(); ++device) {
      double seconds = 0;
      for (std::size_t i = 0; i < splits.size(); ++i)
        seconds += costs_->move_seconds(group(cohort_->groups[i]), device, splits[i][device]);
      const double hidden = context_->device(device).traits.copies_overlap
                                ? tuning::balancer::hidden_part_of_epoch * load(splits, device)
                                : 0;
      longest = std::max({longest, seconds - hidden, tuning::balancer::exposed_part_of_move * seconds});
    }
    return longest;
  }

  const schedule_context* context_;
  const share_costs* costs_;
  const task_cohort* cohort_;
  imbalance_trim trim_;
  solo_guard guard_;
  bool has_just_moved_ = false;
  bool fitted_ = false;
  double uneven_epochs_ = 0;
  long epochs_seen_ = 1;  // Since it was last asked.
  long pause_ = 0;
  long wait_ = 0;
};

}  // namespace yoke::detail

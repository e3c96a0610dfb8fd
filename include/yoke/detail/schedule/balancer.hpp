#pragma once

#include <yoke/detail/control/imbalance_trim.hpp>
#include <yoke/detail/control/joint_split.hpp>
#include <yoke/detail/control/solo_guard.hpp>
#include <yoke/detail/control/split.hpp>
#include <yoke/detail/schedule/schedule_context.hpp>
#include <yoke/detail/schedule/share_costs.hpp>

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <utility>
#include <vector>

namespace yoke::detail {

/// How one cohort's epoch went.
struct cohort_epoch {
  double seconds = 0;          ///< With any of its tasks open.
  std::vector<double> finish;  ///< By device, from the cohort's start, as it would have been without stealing.
  bool abrupt = false;         ///< A model has jumped.
};

/// A split that has just moved.
struct split_move {
  const char* reason = nullptr;  ///< Null when nothing has.
  const task_group* group = nullptr;
};

/// Decides the shares of one cohort: at first from hints, then on events, and only when the move pays.
class balancer {
 public:
  balancer(schedule_context& work, const share_costs& costs, std::size_t cohort)
      : work_(&work), costs_(&costs), cohort_(&work.fit.cohorts[cohort]), trim_(work.devices()) {
    for (const std::size_t id : cohort_->groups) group(id).shares = first_split(group(id));
    if (adapts() && has_rates()) adopt(best_splits());
  }

  /// Whether other devices should keep out, because one alone is fastest.
  [[nodiscard]] bool solo() const { return guard_.solo(); }

  /// `horizon` is the number of epochs over which a move may pay.
  split_move retune(const cohort_epoch& last, double horizon) {
    if (!adapts() || last.seconds == 0 || !has_rates()) return {};
    const bool settled = std::exchange(moved_, nullptr) == nullptr && !last.abrupt;
    const char* reason = last.abrupt ? "a speed has changed" : "the timings show a faster split";
    if (last.abrupt) {
      trim_.reset();
      wait_ = pause_ = 0;
      if (!solo()) guard_.restart_window();
    }
    if (settled && guard_.observe(last.seconds, seconds_alone(last.seconds, horizon))) {
      adopt(solo() ? solo_splits() : best_splits());
      reason = solo() ? "one device is faster alone" : "sharing gets another try";
    } else if (solo()) {
      if (last.abrupt) adopt(solo_splits());
    } else if (settled && work_->rules().trim_by_pid && cohort_->one_stage) {
      if (trim_and_move(last, horizon)) reason = "devices keep finishing at different times";
    } else {
      move_if_it_pays(last.abrupt, horizon);
    }
    if (moved_ == nullptr) return {};
    return {work_->learnt.epochs == 1 ? "the first timings" : reason, moved_};
  }

 private:
  static constexpr double least_gain = 0.004;
  static constexpr long longest_pause = 7;

  /// Returns whether the PID took a step. One that moves nothing is taken back, or it would wind up.
  bool trim_and_move(const cohort_epoch& last, double horizon) {
    const imbalance_trim before = trim_;
    const std::vector<split> present = present_splits();
    std::vector<double> predicted(work_->devices());
    for (std::size_t device = 0; device < predicted.size(); ++device) predicted[device] = load(present, device);
    const bool stepped = trim_.observe(last.finish, mean_of(&change_detector::noise), predicted);
    if (!move_if_it_pays(stepped, horizon) && stepped) trim_.restore(before);
    return stepped;
  }

  bool move_if_it_pays(bool event, double horizon) {
    // A gain that the models' own uncertainty could explain is no reason to move.
    const double band = !fitted_ ? 0 : std::max(least_gain, 2 * mean_of(&change_detector::uncertainty));
    const std::vector<split> present = present_splits();
    uneven_epochs_ = looks_uneven(present, band) ? uneven_epochs_ + 1 : 0;
    if (uneven_epochs_ == 0 || (!event && wait_-- > 0)) return false;

    const std::vector<split> proposed = best_splits();
    const double before = makespan(present);
    const double gain = before - makespan(proposed);
    // Once the split has been fitted, an imbalance is trusted to last only a few times as long as it already has.
    const double lasts = std::exchange(fitted_, true) ? std::min(horizon, 4 * (uneven_epochs_ + 1)) : horizon;
    if (gain > band * before && gain * lasts > move_seconds(proposed)) return adopt(proposed);
    if (gain <= band * before) uneven_epochs_ = 0;
    wait_ = pause_ = std::min(2 * pause_ + 1, longest_pause);  // Solving is the costly part of a retune.
    return false;
  }

  [[nodiscard]] task_group& group(std::size_t id) const { return work_->fit.groups[id]; }
  [[nodiscard]] const task_group& first_group() const { return group(cohort_->groups.front()); }

  [[nodiscard]] bool adapts() const {
    return work_->rules().retune && !work_->rules().shared_queue && first_group().pinned.empty() &&
           work_->host.listed() > 1;
  }

  /// Of the tasks that the last epoch did not skip.
  template <class Visit>
  void for_each_model(Visit visit) const {
    for (const std::size_t id : cohort_->groups) {
      for (const std::size_t member : group(id).tasks) {
        if (work_->records[member].passes > 0) visit(work_->model(member));
      }
    }
  }

  [[nodiscard]] bool has_rates() const {
    bool all = true;
    for_each_model([&](const task_model& model) { all = all && model.rate(work_->host, 0) > 0; });
    return all;
  }

  [[nodiscard]] split first_split(const task_group& tasks) const {
    const std::vector<bool>& allowed = work_->fit.allowed_for(tasks);
    const std::vector<double>& given = tasks.pinned.empty() ? work_->rules().weights : tasks.pinned;
    std::vector<double> weights(work_->devices());
    for (std::size_t device = 0; device < given.size(); ++device) weights[device] = allowed[device] ? given[device] : 0;
    if (std::ranges::max(weights) > 0) return split_by_weight(tasks.size, tasks.grain, weights);

    for (std::size_t device = 0; device < weights.size(); ++device) {
      weights[device] = allowed[device] ? work_->host.devices[device].traits.speed_hint : 0;
    }
    split by_hints = split_by_weight(tasks.size, tasks.grain, weights);
    // Shares that fit in memory, if possible with room left to steal.
    for (const double fill : {0.8, 1.0}) {
      const auto time = [&](std::size_t device, range share) {
        const bool fits = allowed[device] && costs_->resident(tasks, device, share, fill) == 1;
        return fits ? static_cast<double>(share.size()) / weights[device] : forever;
      };
      const auto too_large = [&](const range& share) {
        return !share.empty() && is_forever(time(static_cast<std::size_t>(&share - by_hints.data()), share));
      };
      if (std::ranges::none_of(by_hints, too_large)) break;
      if (split resident = fastest_split(tasks.size, tasks.grain, weights.size(), time); !resident.empty())
        return resident;
    }
    return by_hints;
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
    for (std::size_t device = 0; device < work_->devices(); ++device) longest = std::max(longest, load(splits, device));
    return longest;
  }

  [[nodiscard]] bool looks_uneven(const std::vector<split>& splits, double band) const {
    double longest = 0;
    double shortest = forever;
    for (std::size_t device = 0; device < work_->host.listed(); ++device) {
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

  [[nodiscard]] table whole_seconds() const {
    table seconds;
    for (const std::size_t id : cohort_->groups) {
      std::vector<double>& row = seconds.emplace_back(work_->devices());
      for (std::size_t device = 0; device < row.size(); ++device)
        row[device] = costs_->epoch_seconds(group(id), device, {0, group(id).size});
    }
    return seconds;
  }

  [[nodiscard]] std::vector<split> best_splits() const {
    const table allowance =
        cohort_->groups.size() > 1 ? joint_split(whole_seconds()) : table{std::vector<double>(work_->devices(), 1.0)};
    std::vector<split> splits;
    for (std::size_t i = 0; i < cohort_->groups.size(); ++i) {
      const task_group& tasks = group(cohort_->groups[i]);
      const split shares =
          fastest_split(tasks.size, tasks.grain, work_->devices(), [&](std::size_t device, range share) {
            return costs_->epoch_seconds(tasks, device, share) /
                   (std::max(allowance[i][device], 1e-6) * trim_.factor(device));
          });
      splits.push_back(shares.empty() ? tasks.shares : shares);
    }
    return splits;
  }

  [[nodiscard]] std::pair<std::size_t, double> fastest_alone() const {
    std::pair<std::size_t, double> best{0, forever};
    for (std::size_t device = 0; device < work_->host.listed(); ++device) {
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
    std::vector<double> weights(work_->devices());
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
    for (std::size_t device = 0; device < work_->devices(); ++device) {
      double seconds = 0;
      for (std::size_t i = 0; i < splits.size(); ++i)
        seconds += costs_->move_seconds(group(cohort_->groups[i]), device, splits[i][device]);
      const double hidden = work_->host.devices[device].traits.copies_overlap ? load(splits, device) / 4 : 0;
      longest = std::max({longest, seconds - hidden, seconds / 4});
    }
    return longest;
  }

  bool adopt(const std::vector<split>& splits) {
    moved_ = nullptr;
    for (std::size_t i = 0; i < splits.size(); ++i) {
      task_group& tasks = group(cohort_->groups[i]);
      if (moved_ == nullptr && tasks.shares != splits[i]) moved_ = &tasks;
      tasks.shares = splits[i];
    }
    trim_.forget_errors();
    pause_ = wait_ = 0;
    uneven_epochs_ = 0;
    return moved_ != nullptr;
  }

  schedule_context* work_;
  const share_costs* costs_;
  const task_cohort* cohort_;
  imbalance_trim trim_;
  solo_guard guard_;
  const task_group* moved_ = nullptr;  // The first that the latest retune moved.
  bool fitted_ = false;
  double uneven_epochs_ = 0;
  long pause_ = 0;
  long wait_ = 0;
};

}  // namespace yoke::detail
